#include "util/npy.h"

#include "util/tensors.h"

#include <string.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

#define MAGIC "\x93NUMPY"
#define MAGIC_SIZE (sizeof MAGIC - 1)
#define HEADER_ALIGNMENT 64

static const char *const type_codes[] = {
    [ABR_FLOAT16] = "f2", [ABR_FLOAT32] = "f4", [ABR_FLOAT64] = "f8", [ABR_UINT8] = "u1", [ABR_UINT16] = "u2",
    [ABR_INT8] = "i1",    [ABR_INT16] = "i2",   [ABR_INT32] = "i4",   [ABR_INT64] = "i8", [ABR_BOOL] = "b1",
};

typedef struct {
    abr_tensor shape;
    bool big_endian, fortran_order;
    size_t size; /* Where the data starts. */
} npy_header;

/* The caller owns the result: what `pattern` captures of that key's value in a Python dictionary, or NULL. */
static char *find_value(const char *dictionary, const char *key, const char *pattern)
{
    g_autofree char *entry = g_strdup_printf("['\"]%s['\"]\\s*:\\s*%s", key, pattern);
    g_autoptr(GRegex) regex = g_regex_new(entry, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, dictionary, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool parse_type(npy_header *header, const char *descr, GError **error)
{
    header->big_endian = descr[0] == '>';
    for (size_t type = 0; type < G_N_ELEMENTS(type_codes); type++) {
        if (g_strcmp0(descr + strspn(descr, "<>|="), type_codes[type]) == 0) {
            header->shape.type = (abr_type)type;
            return true;
        }
    }
    return fail(error, "its type, '%s', is not one that Abreast takes", descr);
}

static bool parse_shape(abr_tensor *shape, const char *tuple, GError **error)
{
    g_auto(GStrv) sizes = g_strsplit_set(tuple, ", L", -1); /* Python 2 put an L after each. */
    for (char **size = sizes; *size; size++) {
        if (!**size)
            continue;
        if (shape->rank == ABR_MAX_RANK)
            return fail(error, "it has more than %d dimensions", ABR_MAX_RANK);
        if (!g_ascii_string_to_signed(*size, 10, 0, G_MAXINT64, &shape->dims[shape->rank++], NULL))
            return fail(error, "its shape, (%s), is impossible", tuple);
    }
    return true;
}

static bool parse_header(npy_header *header, const char *file, size_t file_size, GError **error)
{
    if (file_size < MAGIC_SIZE + 2 || memcmp(file, MAGIC, MAGIC_SIZE) != 0)
        return fail(error, "not a .npy file");
    const int version = (unsigned char)file[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return fail(error, "version %d of the .npy format is not known", version);

    const size_t length_size = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + length_size;
    uint32_t length = 0;
    if (file_size >= start)
        memcpy(&length, file + start - length_size, length_size);
    header->size = start + length;
    if (file_size < header->size)
        return fail(error, "it breaks off in its header");

    g_autofree char *dictionary = g_strndup(file + start, length);
    for (char *c = dictionary; *c; c++) /* Messages quote it, and must stay one line of plain text. */
        *c = g_ascii_isprint(*c) ? *c : g_ascii_isspace(*c) ? ' ' : '?';
    g_autofree char *descr = find_value(dictionary, "descr", "['\"]([^'\"]*)['\"]");
    g_autofree char *order = find_value(dictionary, "fortran_order", "(True|False)");
    g_autofree char *tuple = find_value(dictionary, "shape", "\\(([^)]*)\\)");
    if (!descr || !order || !tuple)
        return fail(error, "its header does not describe a plain array");
    header->fortran_order = g_str_equal(order, "True");
    return parse_type(header, descr, error) && parse_shape(&header->shape, tuple, error);
}

/* Where the element of that row-major index lies when the first dimension varies fastest. */
static size_t fortran_index(const abr_tensor *shape, size_t index)
{
    size_t place = 0;
    for (int i = shape->rank - 1; i >= 0; i--) {
        place = place * shape->dims[i] + index % shape->dims[i];
        index /= shape->dims[i];
    }
    return place;
}

static void copy_elements(char *to, const char *from, size_t bytes, const npy_header *header)
{
    if (!header->fortran_order && !header->big_endian) {
        memcpy(to, from, bytes);
        return;
    }
    const size_t size = abr_type_size(header->shape.type);
    for (size_t i = 0; i < bytes / size; i++) {
        const char *element = from + size * (header->fortran_order ? fortran_index(&header->shape, i) : i);
        for (size_t byte = 0; byte < size; byte++)
            *to++ = element[header->big_endian ? size - 1 - byte : byte];
    }
}

static abr_tensor *parse(const char *file, size_t file_size, GError **error)
{
    npy_header header = { .shape = ABR_INIT(abr_tensor) };
    size_t bytes;
    if (!parse_header(&header, file, file_size, error) || !tensor_measure(&header.shape, &bytes, error))
        return NULL;
    if (file_size - header.size < bytes) {
        fail(error, "it breaks off after %zu of %zu bytes of data", file_size - header.size, bytes);
        return NULL;
    }
    void *data;
    abr_tensor *tensor = tensor_allocate(&header.shape, &data, error);
    if (tensor)
        copy_elements(data, file + header.size, bytes, &header);
    return tensor;
}

abr_tensor *npy_read(const char *path, GError **error)
{
    g_autofree char *file = NULL;
    size_t size;
    if (!g_file_get_contents(path, &file, &size, error))
        return NULL;
    output_protect(path);
    abr_tensor *tensor = parse(file, size, error);
    if (!tensor)
        g_prefix_error(error, "%s: ", path);
    return tensor;
}

static GString *format_header(const abr_tensor *tensor)
{
    GString *header = g_string_new_len(MAGIC "\1\0\0\0", MAGIC_SIZE + 4);
    g_string_append_printf(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (", type_codes[tensor->type]);
    for (int i = 0; i < tensor->rank; i++)
        g_string_append_printf(header, "%" G_GINT64_FORMAT ",", tensor->dims[i]);
    g_string_append(header, NPY_MARK);
    g_string_append_printf(header, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - header->len % HEADER_ALIGNMENT), "");
    const uint16_t length = (uint16_t)(header->len - MAGIC_SIZE - 4);
    memcpy(header->str + MAGIC_SIZE + 2, &length, sizeof length);
    return header;
}

bool npy_write(const char *path, const abr_tensor *tensor, GError **error)
{
    g_autoptr(GString) header = format_header(tensor);
    const size_t bytes = abr_tensor_bytes(tensor);
    FILE *file = output_open(path, NPY_MARK, error);
    if (!file)
        return false;
    if (fwrite(header->str, header->len, 1, file) == 1 && bytes)
        fwrite(tensor->data, bytes, 1, file);
    return output_close(file, path, error);
}

char *npy_path(const char *folder, const char *prefix, const char *name)
{
    g_autoptr(GString) file = g_string_new(name);
    g_string_replace(file, "%", "%25", 0);
    g_string_replace(file, "/", "%2F", 0);
    g_string_append(g_string_prepend(file, prefix), ".npy");
    return g_build_filename(folder, file->str, NULL);
}
