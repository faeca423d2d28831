#include "format.h"

#include "util/secrets.h"

#include <string.h>

#define LINE_WIDTH 100

short_text format_ms(double ns)
{
    short_text p;
    g_snprintf(p.text, sizeof p.text, "%.*f", ns < 1e6 ? 3 : ns < 1e7 ? 2 : 1, ns / 1e6);
    return p;
}

short_text format_count(int count, const char *noun)
{
    short_text p;
    g_snprintf(p.text, sizeof p.text, "%d %s%s", count, noun, count == 1 ? "" : "s");
    return p;
}

char *format_camera(const options *opts, int number)
{
    const char *name = options_camera_name(opts, number);
    g_autofree char *clean = name ? secrets_sanitize(name) : NULL;
    return name ? g_strdup_printf("camera %d (%s)", number, clean) : g_strdup_printf("camera %d", number);
}

void format_paragraph(GString *text, const char *start, int indent, const char *sentences)
{
    g_auto(GStrv) words = g_strsplit(sentences, " ", -1);
    size_t column = strlen(start);
    g_string_append(text, start);
    for (char **word = words; *word; word++) {
        if (word != words && column + 1 + strlen(*word) > LINE_WIDTH) {
            g_string_append_printf(text, "\n%*s", indent, "");
            column = indent;
        } else if (word != words) {
            g_string_append_c(text, ' ');
            column++;
        }
        g_string_append(text, *word);
        column += strlen(*word);
    }
}
