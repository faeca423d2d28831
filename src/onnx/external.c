#include "onnx/external.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *entry_of(const AbrOnnx__Tensor *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external; i++)
        if (tensor->external[i]->key && strcmp(tensor->external[i]->key, key) == 0)
            return tensor->external[i]->value;
    return NULL;
}

/* Leaves `number` as it is if there is no such entry. */
static bool read_number(const AbrOnnx__Tensor *tensor, const char *key, size_t *number, abr_error *err)
{
    const char *text = entry_of(tensor, key);
    if (!text)
        return true;
    *number = strtoull(text, NULL, 10);
    return (*text && !text[strspn(text, "0123456789")]) ||
           abr_fail(err, ABR_BAD_MODEL, "its %s, '%s', is not a number of bytes", key, text);
}

static bool climbs(const char *location)
{
    for (const char *at = location; (at = strstr(at, "..")); at++)
        if ((at == location || at[-1] == '/') && (at[2] == '/' || !at[2]))
            return true;
    return *location == '/';
}

/* Whether `path` starts with the first `length` characters of `folder`, and goes on with `next`. */
static bool is_under(const char *path, const char *folder, size_t length, const char *next)
{
    return strncmp(path, folder, length) == 0 && strncmp(path + length, next, strlen(next)) == 0;
}

/* Both paths are real. In a Hugging Face cache, the files of CACHE/REPOSITORY/snapshots/ are links into
 * CACHE/REPOSITORY/blobs/, or on from there into CACHE/blobs/. */
static bool belongs_to(const char *path, const char *folder)
{
    if (is_under(path, folder, strlen(folder), folder[1] ? "/" : ""))
        return true;
    for (const char *end = folder; (end = strstr(end, "/snapshots/")); end++) {
        const char *cache_end = memrchr(folder, '/', end - folder);
        if (is_under(path, folder, end - folder, "/blobs/") ||
            (cache_end && is_under(path, folder, cache_end - folder, "/blobs/")))
            return true;
    }
    return false;
}

static bool resolve(const char *model, const char *location, char path[PATH_MAX], abr_error *err)
{
    if (climbs(location))
        return abr_fail(err, ABR_BAD_MODEL, "it must be named by a path within the model's folder");
    char given[PATH_MAX], folder[PATH_MAX];
    snprintf(given, sizeof given, "%s", model);
    if (!realpath(dirname(given), folder))
        return abr_fail(err, ABR_IO, "%s", strerror(errno));
    if (snprintf(given, sizeof given, "%s/%s", folder, location) >= (int)sizeof given)
        return abr_fail(err, ABR_IO, "%s", strerror(ENAMETOOLONG));
    if (!realpath(given, path))
        return abr_fail(err, ABR_IO, "%s", strerror(errno));
    /* As in ONNX Runtime, a model that is a link brings the folder in which it really lies. */
    return belongs_to(path, folder) || (realpath(model, given) && belongs_to(path, dirname(given))) ||
           abr_fail(err, ABR_BAD_MODEL, "it is a link out of the model's folder");
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const abr_data_file *)a)->path, ((const abr_data_file *)b)->path);
}

static int compare_locations(const void *a, const void *b)
{
    return strcmp(((const abr_data_location *)a)->location, ((const abr_data_location *)b)->location);
}

static const abr_data_file *copy_once(abr_onnx_files *files, const char *path, abr_error *err)
{
    abr_data_file *const *found = tfind(&(abr_data_file){ .path = path }, &files->by_path, compare_files);
    if (found)
        return *found;
    abr_network *network = files->network;
    abr_data_file *file = ABR_NEW(&network->arena, abr_data_file, 1, err);
    if (!file || !(file->path = abr_arena_text(&network->arena, path, err)) ||
        !abr_file_copy(&file->copy, path, PTRDIFF_MAX, err))
        return NULL;
    file->next = network->data_files;
    network->data_files = file;
    return tsearch(file, &files->by_path, compare_files) || abr_no_memory(err) ? file : NULL;
}

static const abr_data_location *locate(abr_onnx_files *files, const AbrOnnx__Tensor *tensor, abr_error *err)
{
    abr_network *network = files->network;
    abr_data_location wanted = { entry_of(tensor, "location"), NULL, network->data_locations };
    if (!wanted.location || !*wanted.location) {
        abr_error_set(err, ABR_BAD_MODEL, "its data is in another file, which it does not name");
        return NULL;
    }
    abr_data_location *const *found = tfind(&wanted, &files->by_location, compare_locations);
    if (found)
        return *found;
    char path[PATH_MAX];
    if (!resolve(files->path, wanted.location, path, err) || !(wanted.file = copy_once(files, path, err))) {
        abr_error_prepend(err, "file '%s'", wanted.location);
        return NULL;
    }
    wanted.location = abr_arena_text(&network->arena, wanted.location, err);
    abr_data_location *kept = wanted.location ? abr_arena_copy(&network->arena, &wanted, sizeof wanted, err) : NULL;
    if (!kept || !(tsearch(kept, &files->by_location, compare_locations) || abr_no_memory(err)))
        return NULL;
    return network->data_locations = kept;
}

/* The outline has bounded the depth. */
static bool locate_all(abr_onnx_files *files, const ProtobufCMessage *message, abr_error *err)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &abr_onnx__tensor__descriptor) {
        const AbrOnnx__Tensor *tensor = (const AbrOnnx__Tensor *)message;
        return tensor->location != ABR_ONNX_EXTERNAL || locate(files, tensor, err) ||
               abr_error_prefix(err, "tensor '%s'", tensor->name ? tensor->name : "");
    }
    for (const ProtobufCFieldDescriptor *field = type->fields; field != type->fields + type->n_fields; field++) {
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        const void *member = (const char *)message + field->offset;
        const void *quantifier = (const char *)message + field->quantifier_offset;
        const bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        void *const *inner = repeated ? *(void *const *const *)member : member;
        for (size_t i = 0; i < (repeated ? *(const size_t *)quantifier : 1); i++)
            if (inner[i] && !locate_all(files, inner[i], err))
                return false;
    }
    return true;
}

bool abr_onnx_files_open(abr_onnx_files *files, const AbrOnnx__Model *model, abr_error *err)
{
    const abr_network *network = files->network;
    if (!locate_all(files, &model->base, err))
        return false;
    /* Otherwise one export's graph could meet the next one's weights. */
    for (const abr_data_location *it = network->data_locations; it; it = it->next)
        if (!abr_file_check_unchanged(&it->file->copy, it->file->path, err))
            return abr_error_prefix(err, "file '%s'", it->location);
    return !network->data_files || abr_file_check_unchanged(&network->file, files->path, err);
}

static const void *find_bytes(const abr_pages *file, const AbrOnnx__Tensor *tensor, size_t *bytes, abr_error *err)
{
    size_t offset = 0;
    if (!read_number(tensor, "offset", &offset, err) || !read_number(tensor, "length", bytes, err))
        return NULL;
    if (offset <= file->bytes && *bytes <= file->bytes - offset)
        return *bytes ? (const char *)file->data + offset : "";
    abr_error_set(err, ABR_BAD_MODEL, "it is truncated: it has %zu bytes, and %zu are wanted from %zu on", file->bytes,
                  *bytes, offset);
    return NULL;
}

const void *abr_onnx_external(abr_onnx_files *files, const AbrOnnx__Tensor *tensor, size_t *bytes, abr_error *err)
{
    const abr_data_location *found = locate(files, tensor, err);
    const void *data = found ? find_bytes(&found->file->copy.pages, tensor, bytes, err) : NULL;
    if (found && !data)
        abr_error_prepend(err, "file '%s'", found->location);
    return data;
}

void abr_onnx_files_close(abr_onnx_files *files)
{
    tdestroy(files->by_path, abr_arena_keep);
    tdestroy(files->by_location, abr_arena_keep);
    files->by_path = files->by_location = NULL;
}
