#include "option_values.h"

#include <math.h>
#include <string.h>

static bool parse_number(const option *opt, const char *text, bool whole, double *value)
{
    char *end;
    *value = g_ascii_strtod(text, &end);
    return end != text && !*end && *value >= opt->min && *value <= opt->max && (!whole || *value == floor(*value));
}

/* If `count` is not 0, there must be that many numbers, or one that stands for them all. */
static bool parse_list(const option *opt, const char *text, const char *separators, bool whole, guint count,
                       GArray **list)
{
    g_auto(GStrv) parts = g_strsplit_set(text, separators, -1);
    const guint given = g_strv_length(parts);
    if (given == 0 || (count && given != count && given != 1))
        return false;
    g_clear_pointer(list, g_array_unref);
    *list = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint i = 0; i < MAX(count, given); i++) {
        double value;
        if (!parse_number(opt, parts[i % given], whole, &value))
            return false;
        g_array_append_val(*list, value);
    }
    return true;
}

static bool expect(const option *opt, const char *what, GString *expected)
{
    g_string_printf(expected, "%s from %.10g to %.10g", what, opt->min, opt->max);
    return false;
}

bool read_real(const option *opt, const char *text, void *field, GString *expected)
{
    return parse_number(opt, text, false, field) || expect(opt, "a number", expected);
}

bool read_int(const option *opt, const char *text, void *field, GString *expected)
{
    double value;
    if (!parse_number(opt, text, true, &value))
        return expect(opt, "a whole number", expected);
    *(int *)field = (int)value;
    return true;
}

bool read_size(const option *opt, const char *text, void *field, GString *expected)
{
    return parse_list(opt, text, "xX", true, 2, field) || expect(opt, "HEIGHTxWIDTH or one side, each", expected);
}

bool read_sizes(const option *opt, const char *text, void *field, GString *expected)
{
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    GArray **sizes = field;
    g_clear_pointer(sizes, g_array_unref);
    *sizes = g_array_new(FALSE, FALSE, sizeof(double));
    for (char **part = parts; *part; part++) {
        g_autoptr(GArray) size = NULL;
        if (!parse_list(opt, *part, "xX", true, 2, &size))
            break;
        g_array_append_vals(*sizes, size->data, 2);
    }
    return (*parts && (*sizes)->len == 2 * g_strv_length(parts)) ||
           expect(opt, "sizes between commas, HEIGHTxWIDTH or one side, each", expected);
}

bool read_channels(const option *opt, const char *text, void *field, GString *expected)
{
    return parse_list(opt, text, ",", false, 3, field) || expect(opt, "one number or three, each", expected);
}

bool read_ints(const option *opt, const char *text, void *field, GString *expected)
{
    return parse_list(opt, text, ",", true, 0, field) || expect(opt, "whole numbers between commas, each", expected);
}

bool read_reals(const option *opt, const char *text, void *field, GString *expected)
{
    return parse_list(opt, text, ",", false, 0, field) || expect(opt, "numbers between commas, each", expected);
}

bool read_shard(const option *opt, const char *text, void *field, GString *expected)
{
    g_autoptr(GArray) numbers = NULL;
    shard_options *shard = field;
    *shard = (shard_options){ 0 };
    if (parse_list(opt, text, "/", true, 0, &numbers) && numbers->len == 2)
        *shard = (shard_options){ (int)g_array_index(numbers, double, 0), (int)g_array_index(numbers, double, 1) };
    g_string_printf(expected, "I/N, with I from 0 to N - 1, and N at most %g", opt->max);
    return shard->index < shard->count;
}

bool read_word(const option *opt, const char *text, void *field, GString *expected)
{
    for (int i = 0; opt->word(i); i++) {
        if (strcmp(text, opt->word(i)) == 0) {
            *(int *)field = i;
            return true;
        }
        g_string_append_printf(expected, "%s%s", i == 0 ? "" : opt->word(i + 1) ? ", " : " or ", opt->word(i));
    }
    return false;
}

bool read_truth(G_GNUC_UNUSED const option *opt, const char *text, void *field, GString *expected)
{
    static const char *const words[] = { "false", "true", "0", "1", "off", "on" }; /* As Triton takes them. */
    for (int i = 0; i < (int)G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *(int *)field = i % 2;
            return true;
        }
    }
    g_string_assign(expected, "true or false");
    return false;
}

bool read_text(const option *opt, const char *text, void *field, GString *expected)
{
    g_free(*(char **)field);
    *(char **)field = g_strdup(text);
    g_string_assign(expected, opt->placeholder);
    return *text;
}

bool read_names(const option *opt, const char *text, void *field, GString *expected)
{
    (void)opt;
    GStrv *names = field;
    g_strfreev(*names);
    *names = g_strsplit(text, ",", -1);
    for (char **name = *names; *name; name++)
        g_strstrip(*name);
    g_string_assign(expected, "names between commas");
    return *text && !g_strv_contains((const char *const *)*names, "");
}

bool read_texts(const option *opt, const char *text, void *field, GString *expected)
{
    GPtrArray **texts = field;
    if (!*texts)
        *texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*texts, g_strdup(text));
    g_string_assign(expected, opt->placeholder);
    return *text;
}

bool read_camera_names(const option *opt, const char *text, void *field, GString *expected)
{
    g_auto(GStrv) names = g_strsplit(text, ",", -1);
    g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
    for (char **name = names; *name; name++)
        read_texts(opt, g_strstrip(*name), field, expected);
    g_string_assign(expected, "names between commas");
    return *text;
}

bool option_read(const option *opt, const char *name, const char *text, void *values, GError **error)
{
    char implied[G_ASCII_DTOSTR_BUF_SIZE];
    if (!text)
        text = opt->implied              ? g_ascii_formatd(implied, sizeof implied, "%g", opt->implied)
               : opt->read == read_truth ? "true"
                                         : "";
    g_autoptr(GString) expected = g_string_new(NULL);
    /* A reader may leave half a value behind, so it is tried first on a field that is thrown away. */
    union {
        void *pointer;
        double number;
        shard_options shard;
    } trial = { 0 };
    const bool valid = opt->read(opt, text, &trial, expected);
    option_values_clear((const option[]){ { opt->name, .read = opt->read }, { 0 } }, &trial);
    return valid ? opt->read(opt, text, (char *)values + opt->offset, expected)
                 : fail_usage(error, "%s takes %s, not '%s'", name, expected->str, text);
}

void option_values_init(const option *table, option_users user, void *values)
{
    for (int own = 0; own < 2; own++) {
        for (const option *opt = table; opt->name; opt++) {
            void *field = (char *)values + opt->offset;
            if (own != !!(opt->users & user))
                continue;
            if (opt->read == read_real)
                *(double *)field = opt->usual;
            else if (opt->read == read_int || opt->read == read_word || opt->read == read_truth)
                *(int *)field = (int)opt->usual;
        }
    }
}

void option_values_clear(const option *table, void *values)
{
    for (const option *opt = table; opt->name; opt++) {
        void *field = (char *)values + opt->offset;
        if (opt->read == read_text)
            g_clear_pointer((char **)field, g_free);
        else if (opt->read == read_texts || opt->read == read_camera_names)
            g_clear_pointer((GPtrArray **)field, g_ptr_array_unref);
        else if (opt->read == read_names)
            g_clear_pointer((GStrv *)field, g_strfreev);
        else if (opt->read == read_size || opt->read == read_sizes || opt->read == read_channels ||
                 opt->read == read_ints || opt->read == read_reals)
            g_clear_pointer((GArray **)field, g_array_unref);
    }
}
