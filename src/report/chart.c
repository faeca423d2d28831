#include "chart.h"

#include <math.h>
#include <string.h>

#define WIDTH 760
#define PLOT_HEIGHT 280
#define TOP 12
#define RIGHT 24
#define BELOW 48 /* Room for the ticks and the label under a plot. */
#define BAR_PITCH 26
#define LONGEST_BAR_NAME 24
#define LETTER_WIDTH 7
#define MOST_MARKS 40 /* A line of more points has no dot on each. */

/* Okabe and Ito's colours, which colour-blind readers can tell apart. */
static const char *colour(size_t index)
{
    static const char *const colours[] = { "#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                           "#d55e00", "#56b4e9", "#999999", "#f0e442" };
    return colours[index % G_N_ELEMENTS(colours)];
}

void html_append_text(GString *html, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *escaped = g_markup_escape_text(valid, -1);
    g_string_append(html, escaped);
}

typedef struct {
    double low, high, step; /* On a logarithmic axis, the step is a factor. */
    bool log;
    double from, to; /* Where `low` and `high` are drawn. */
} axis;

static bool can_show(bool log, double value)
{
    return isfinite(value) && (!log || value > 0);
}

static void axis_include(axis *a, double value)
{
    if (!can_show(a->log, value))
        return;
    a->low = a->log && (a->low == 0 || value < a->low) ? value : a->low;
    a->high = MAX(a->high, value);
}

/* Widens the axis to round numbers, a handful of steps apart. */
static void axis_round(axis *a, bool whole)
{
    if (a->high <= 0) {
        a->low = a->log;
        a->high = 1;
    }
    if (a->log) {
        a->step = whole && a->high / a->low <= 4096 ? 2 : 10;
        a->low = pow(a->step, floor(log(a->low) / log(a->step) + 1e-9));
        a->high = MAX(pow(a->step, ceil(log(a->high) / log(a->step) - 1e-9)), a->low * a->step);
        return;
    }
    const double rough = a->high / 8, decade = pow(10, floor(log10(rough)));
    a->step = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    a->step = whole ? MAX(a->step, 1) : a->step;
    a->high = a->step * ceil(a->high / a->step - 1e-9);
}

static double axis_place(const axis *a, double value)
{
    const double share = a->log ? log(value / a->low) / log(a->high / a->low) : MAX(value, 0) / a->high;
    return a->from + share * (a->to - a->from);
}

/* The value at that tick mark, or NAN past the last. */
static double axis_tick(const axis *a, int index)
{
    const double value = a->log ? a->low * pow(a->step, index) : a->step * index;
    return value <= a->high * (1 + 1e-6) ? value : NAN;
}

static void draw_text(GString *html, double x, double y, const char *attributes, const char *text)
{
    g_string_append_printf(html, "<text x='%.1f' y='%.1f' %s>", x, y, attributes);
    html_append_text(html, text);
    g_string_append(html, "</text>");
}

static void draw_x_axis(GString *html, const axis *x, double bottom, const char *label)
{
    for (int i = 0; !isnan(axis_tick(x, i)); i++) {
        const double value = axis_tick(x, i), at = axis_place(x, value);
        g_string_append_printf(html,
                               "<path class='grid' d='M%.1f %dV%.1f'/>"
                               "<text x='%.1f' y='%.1f' text-anchor='middle'>%g</text>",
                               at, TOP, bottom, at, bottom + 18, value);
    }
    draw_text(html, (x->from + x->to) / 2, bottom + 40, "text-anchor='middle'", label);
}

static void draw_y_axis(GString *html, const axis *y, const axis *x, const char *label)
{
    for (int i = 0; !isnan(axis_tick(y, i)); i++) {
        const double value = axis_tick(y, i), at = axis_place(y, value);
        g_string_append_printf(html,
                               "<path class='grid' d='M%.1f %.1fH%.1f'/>"
                               "<text x='%.1f' y='%.1f' text-anchor='end'>%g</text>",
                               x->from, at, x->to, x->from - 8, at + 4, value);
    }
    draw_text(html, -(y->from + y->to) / 2, 16, "text-anchor='middle' transform='rotate(-90)'", label);
}

static void begin_figure(GString *html, const char *title, double height)
{
    g_string_append(html, "<figure><figcaption>");
    html_append_text(html, title);
    g_string_append_printf(html, "</figcaption><svg role='img' viewBox='0 0 %d %.0f' aria-label='", WIDTH, height);
    html_append_text(html, title);
    g_string_append(html, "'>");
}

static void add_legend_entry(GString *html, size_t index, const char *name)
{
    g_string_append_printf(html, "<li><i style='background:%s'></i>", colour(index));
    html_append_text(html, name);
    g_string_append(html, "</li>");
}

static void draw_line(GString *html, const chart_line *line, size_t index, const axis *x, const axis *y)
{
    g_string_append_printf(html, "<g stroke='%s' fill='%s'>", colour(index), colour(index));
    g_autoptr(GString) path = g_string_new(NULL);
    bool joined = false;
    for (size_t i = 0; i < line->count; i++) {
        const bool shown = can_show(x->log, line->x[i]) && can_show(y->log, line->y[i]);
        const double across = axis_place(x, line->x[i]), down = axis_place(y, line->y[i]);
        if (shown)
            g_string_append_printf(path, "%c%.1f %.1f", joined ? 'L' : 'M', across, down);
        if (shown && line->count <= MOST_MARKS)
            g_string_append_printf(html, "<circle cx='%.1f' cy='%.1f' r='2.5'><title>%g: %.4g</title></circle>", across,
                                   down, line->x[i], line->y[i]);
        joined = shown;
    }
    g_string_append_printf(html, "<path class='line' d='%s'/></g>", path->str);
}

void chart_draw_lines(GString *html, const line_chart *chart)
{
    axis x = { .log = chart->log_x, .from = 72, .to = WIDTH - RIGHT };
    axis y = { .log = chart->log_y, .from = TOP + PLOT_HEIGHT, .to = TOP };
    for (const chart_line *line = chart->lines; line != chart->lines + chart->line_count; line++) {
        for (size_t i = 0; i < line->count; i++) {
            axis_include(&x, line->x[i]);
            axis_include(&y, line->y[i]);
        }
    }
    /* A limit far above the lines would flatten them. */
    const bool limited = chart->limit_name && can_show(y.log, chart->limit) && chart->limit <= 4 * y.high;
    if (limited)
        axis_include(&y, chart->limit);
    axis_round(&x, chart->whole_x);
    axis_round(&y, false);

    begin_figure(html, chart->title, y.from + BELOW);
    draw_x_axis(html, &x, y.from, chart->x_label);
    draw_y_axis(html, &y, &x, chart->y_label);
    if (limited) {
        const double at = axis_place(&y, chart->limit);
        g_string_append_printf(html, "<path class='limit' d='M%.1f %.1fH%.1f'/>", x.from, at, x.to);
        draw_text(html, x.from + 6, at < TOP + 20 ? at + 15 : at - 5, "", chart->limit_name);
    }
    /* In reverse, so that the first line lies on top. */
    for (size_t i = chart->line_count; i-- > 0;)
        draw_line(html, &chart->lines[i], i, &x, &y);
    g_string_append(html, "</svg><ul class='legend'>");
    for (size_t i = 0; i < chart->line_count; i++)
        add_legend_entry(html, i, chart->lines[i].name);
    g_string_append(html, "</ul></figure>\n");
}

static double part_size(const bar_chart *chart, size_t bar, size_t part)
{
    const double value = chart->values[bar * chart->part_count + part];
    return isfinite(value) ? MAX(value, 0) : 0;
}

static void draw_bar(GString *html, const bar_chart *chart, size_t bar, const axis *x)
{
    const double top = TOP + (double)bar * BAR_PITCH + 4;
    g_autofree char *name = g_utf8_make_valid(chart->bars[bar], -1);
    g_autofree char *start = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), LONGEST_BAR_NAME));
    g_autofree char *shown = g_strconcat(start, g_str_equal(start, name) ? "" : "...", NULL);
    draw_text(html, x->from - 8, top + 13, "text-anchor='end'", shown);
    double sum = 0;
    for (size_t part = 0; part < chart->part_count; part++) {
        const double size = part_size(chart, bar, part), left = axis_place(x, sum);
        sum += size;
        g_string_append_printf(html, "<rect x='%.1f' y='%.1f' width='%.1f' height='%d' fill='%s'><title>", left, top,
                               axis_place(x, sum) - left, BAR_PITCH - 8, colour(part));
        html_append_text(html, chart->parts[part]);
        g_string_append_printf(html, ": %.4g</title></rect>", size);
    }
    g_string_append_printf(html, "<text x='%.1f' y='%.1f'>%.4g</text>", axis_place(x, sum) + 5, top + 13, sum);
}

void chart_draw_bars(GString *html, const bar_chart *chart)
{
    axis x = { .to = WIDTH - RIGHT - 36 };
    for (size_t bar = 0; bar < chart->bar_count; bar++) {
        x.from = MAX(x.from, LETTER_WIDTH * (MIN((double)strlen(chart->bars[bar]), LONGEST_BAR_NAME) + 3));
        double sum = 0;
        for (size_t part = 0; part < chart->part_count; part++)
            sum += part_size(chart, bar, part);
        axis_include(&x, sum);
    }
    axis_round(&x, false);

    const double bottom = TOP + (double)chart->bar_count * BAR_PITCH;
    begin_figure(html, chart->title, bottom + BELOW);
    draw_x_axis(html, &x, bottom, chart->unit);
    for (size_t bar = 0; bar < chart->bar_count; bar++)
        draw_bar(html, chart, bar, &x);
    g_string_append(html, "</svg><ul class='legend'>");
    for (size_t part = 0; part < chart->part_count; part++)
        add_legend_entry(html, part, chart->parts[part]);
    g_string_append(html, "</ul></figure>\n");
}
