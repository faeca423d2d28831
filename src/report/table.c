#include "table.h"

static const char *cell(const table *t, guint index)
{
    return index < t->cells->len ? t->cells->pdata[index] : "";
}

table *table_create(const char *headings)
{
    g_auto(GStrv) names = g_strsplit(headings, "|", -1);
    table *t = g_new(table, 1);
    *t = (table){ g_strv_length(names), g_ptr_array_new_with_free_func(g_free) };
    for (char **name = names; *name; name++)
        table_add(t, "%s", *name);
    return t;
}

void table_destroy(table *t)
{
    g_ptr_array_unref(t->cells);
    g_free(t);
}

void table_add(table *t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(t->cells, g_utf8_make_valid(text, -1));
}

bool table_has_words(const table *t, guint column)
{
    for (guint i = t->columns + column; i < t->cells->len; i += t->columns)
        for (const char *c = cell(t, i); *c; c++)
            if (g_ascii_isalpha(*c))
                return true;
    return false;
}

void table_describe(const table *t, GString *text)
{
    int *widths = g_new0(int, t->columns);
    for (guint i = 0; i < t->cells->len; i++)
        widths[i % t->columns] = MAX(widths[i % t->columns], (int)g_utf8_strlen(cell(t, i), -1));
    bool *words = g_new(bool, t->columns);
    for (guint column = 0; column < t->columns; column++)
        words[column] = table_has_words(t, column);
    for (guint row = 0; row < t->cells->len; row += t->columns) {
        g_autoptr(GString) line = g_string_new(NULL);
        for (guint column = 0; column < t->columns; column++) {
            const char *content = cell(t, row + column);
            const int gap = widths[column] - (int)g_utf8_strlen(content, -1);
            const int before = words[column] ? 0 : gap;
            g_string_append_printf(line, "%*s%s%*s", before, "", content, gap - before + 2, "");
        }
        g_string_append_printf(text, "\n%s", g_strchomp(line->str));
    }
    g_free(widths);
    g_free(words);
}
