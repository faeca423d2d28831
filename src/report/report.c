#include "report.h"

#include "util/output.h"

#define REPORT_MARK OUTPUT_MARK("report")

struct report {
    char *path, *title, *lead;
    GString *body;
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
    "<meta name='generator' content='" REPORT_MARK "'>\n"
    "<meta name='viewport' content='width=device-width,initial-scale=1'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    ":root{--ink:#1c2128;--soft:#57606a;--rule:#dde1e6;--paper:#fff;--well:#f4f6f8;--warn:#fdf6e7;--fine:#e9f7f2}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e2e6ea;--soft:#9ea7b1;--rule:#363d46;--paper:#161a1f;\n"
    "--well:#20262d;--warn:#33290f;--fine:#12302a}}\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:var(--ink);background:var(--paper);max-width:860px;\n"
    "margin:2em auto;padding:0 1em;overflow-wrap:break-word}\n"
    "h1{font-size:1.1em;color:var(--soft)}header{font-size:1.5em;font-weight:600;line-height:1.3;margin:0 0 .9em}\n"
    "h2{font-size:1.2em;margin-top:2em;padding-bottom:.2em;border-bottom:1px solid var(--rule)}li{margin:.4em 0}\n"
    "#verdict{border-left:6px solid #e69f00;border-radius:6px;background:var(--warn);padding:.1em 1.2em}\n"
    "#verdict.healthy{border-color:#009e73;background:var(--fine)}#verdict h2{margin:.8em 0 0;border:0}\n"
    "#verdict p{margin:.6em 0}#verdict p:last-child{font-weight:600;margin-bottom:1em}\n"
    "pre{background:var(--well);border-radius:6px;padding:.8em;white-space:pre-wrap;user-select:all}\n"
    ".table{overflow-x:auto;margin:1em 0}\n"
    "table{width:100%;border-collapse:collapse;font-size:.93em;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:.25em .6em;text-align:right;border-bottom:1px solid var(--rule)}th{background:var(--well)}\n"
    ".words{text-align:left}\n"
    "figure{margin:1.5em 0;padding:.8em 1em;border:1px solid var(--rule);border-radius:6px}\n"
    "figcaption{font-weight:600;margin-bottom:.4em}svg{width:100%;font-size:12px}text{fill:var(--soft)}\n"
    ".grid{stroke:var(--rule)}.line{fill:none;stroke-width:2}.limit{stroke:var(--ink);stroke-dasharray:2 3}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:0 1.3em;justify-content:center;list-style:none;margin:0;padding:0}\n"
    ".legend i{display:inline-block;width:.8em;height:.8em;margin-right:.4em;border-radius:2px}\n"
    "</style>\n";

report *report_create(const char *title)
{
    report *page = g_new(report, 1);
    *page = (report){ .title = g_strdup(title), .body = g_string_new(NULL) };
    return page;
}

bool report_open(report **page, const options *opts, const char *command, GError **error)
{
    if (!opts->report)
        return true;
    if (!output_check_distinct(&(named_path){ "--report", opts->report }, 1, error) ||
        !output_check(opts->report, REPORT_MARK, error))
        return false;
    g_autofree char *model = g_path_get_basename(opts->model), *title = g_strjoin(" ", "abreast", command, model, NULL);
    *page = report_create(title);
    (*page)->path = g_strdup(opts->report);
    return true;
}

void report_destroy(report *page)
{
    if (!page)
        return;
    g_free(page->path);
    g_free(page->title);
    g_free(page->lead);
    g_string_free(page->body, TRUE);
    g_free(page);
}

static void add_element(GString *html, const char *tag, const char *text)
{
    g_string_append_printf(html, "<%s>", tag);
    html_append_text(html, text);
    g_string_append_printf(html, "</%s>\n", tag);
}

void report_set_lead(report *page, const char *sentence)
{
    g_free(page->lead);
    page->lead = g_strdup(sentence);
}

void report_add_section(report *page, const char *heading)
{
    add_element(page->body, "h2", heading);
}

void report_add_text(report *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    add_element(page->body, "p", text);
}

void report_add_list(report *page, char *const *items)
{
    g_string_append(page->body, "<ul>");
    for (; *items; items++)
        add_element(page->body, "li", *items);
    g_string_append(page->body, "</ul>\n");
}

void report_add_command(report *page, const char *line)
{
    add_element(page->body, "pre", line);
}

void report_add_table(report *page, const table *t)
{
    bool *words = g_new(bool, t->columns);
    for (guint column = 0; column < t->columns; column++)
        words[column] = table_has_words(t, column);
    g_string_append(page->body, "<div class='table'><table>");
    for (guint i = 0; i < t->cells->len; i++) {
        const guint column = i % t->columns;
        const char *tag = i < t->columns ? "th" : "td";
        g_string_append_printf(page->body, "%s<%s%s>", column ? "" : "\n<tr>", tag,
                               words[column] ? " class='words'" : "");
        html_append_text(page->body, t->cells->pdata[i]);
        g_string_append_printf(page->body, "</%s>", tag);
    }
    g_string_append(page->body, "\n</table></div>\n");
    g_free(words);
}

void report_add_lines(report *page, const line_chart *chart)
{
    chart_draw_lines(page->body, chart);
}

void report_add_bars(report *page, const bar_chart *chart)
{
    chart_draw_bars(page->body, chart);
}

void report_add_stages(report *page, const char *title, const char *bar, const char *const names[4],
                       const verdict_input *e)
{
    const double ms[] = { (e->age_ns + e->queue_ns) / 1e6, e->pre_ns / 1e6, e->infer_ns / 1e6, e->post_ns / 1e6 };
    report_add_bars(page, &(bar_chart){ title, "ms", &bar, 1, names, G_N_ELEMENTS(ms), ms });
}

static void add_verdict(GString *html, const verdict *v)
{
    g_autofree char *advice = g_strconcat("Next: ", v->advice, NULL);
    g_string_append_printf(html, "<section id='verdict' class='%s%s'>\n", verdict_name(v->kind),
                           v->healthy ? " healthy" : "");
    add_element(html, "h2", v->headline);
    add_element(html, "p", v->figures);
    add_element(html, "p", v->batches);
    add_element(html, "p", advice);
    g_string_append(html, "</section>\n");
}

char *report_render(const report *page, const verdict *v)
{
    GString *html = g_string_new(head);
    add_element(html, "title", page->title);
    g_string_append(html, "</head><body>\n");
    add_element(html, "h1", page->title);
    if (page->lead)
        add_element(html, "header", page->lead);
    if (v)
        add_verdict(html, v);
    g_string_append_printf(html, "%s</body></html>\n", page->body->str);
    return g_string_free(html, FALSE);
}

bool report_write(report *page, const verdict *v, GError **error)
{
    g_autofree char *html = report_render(page, v);
    FILE *file = output_open(page->path, REPORT_MARK, error);
    if (!file)
        return false;
    fputs(html, file);
    return output_close(file, page->path, error);
}
