#include "output.h"

#include "advice.h"
#include "report/format.h"

#define EVERY_ROW_UP_TO 8
#define SHORT_TABLE 16

static const char *mode_title(int mode)
{
    return mode == MODE_EXACT ? "Exact" : "Incremental";
}

static char *describe_setup(const capacity *c)
{
    const abr_model_info *info = c->cascade->info;
    g_autofree char *hardware = cascade_hardware(c->cascade);
    return g_strdup_printf("Measured with %s on %s, %s: %s", info->backend, info->device, info->precision, hardware);
}

static table *tabulate_sources(const capacity *c)
{
    table *t = table_create("camera|size|fps|frames|work|state, MB|source");
    for (int i = 0; i < c->preloaded.count; i++) {
        const picture *first = preload_picture(&c->preloaded, i, 0);
        const abr_frame frame = first->frame;
        const source_savings *savings = &c->profiles[c->modes - 1].savings[i];
        table_add(t, "%d", i);
        table_add(t, "%dx%d", frame.width, frame.height);
        table_add(t, first->rate_hz ? "%.4g" : "-", first->rate_hz);
        table_add(t, "%u", c->preloaded.sources[i].pictures->len);
        table_add(t, c->modes == MODE_COUNT ? "%.2f" : "-", savings->work);
        table_add(t, c->modes == MODE_COUNT ? "%.1f" : "-", (double)savings->state_bytes / 1e6);
        table_add(t, "%s", c->preloaded.sources[i].name);
    }
    return t;
}

static bool is_worth_a_row(const capacity *c, int mode, int cameras)
{
    const bool power_of_two = (cameras & (cameras - 1)) == 0;
    return c->rows <= SHORT_TABLE || cameras <= EVERY_ROW_UP_TO || power_of_two || cameras == c->fit[mode] ||
           cameras == c->fit[mode] + 1 || cameras == c->wanted || cameras == c->rows;
}

static table *tabulate_ticks(const capacity *c, int mode)
{
    static const char *const answers[] = { [BOTTLENECK_NONE] = "yes",
                                           [BOTTLENECK_DEADLINE] = "no",
                                           [BOTTLENECK_AGE] = "no: frames arrive old",
                                           [BOTTLENECK_DECODING] = "no: decoding",
                                           [BOTTLENECK_STATE] = "no: --state-limit" };
    g_autoptr(GString) headings = g_string_new("cameras");
    for (const named_arrangement *way = capacity_arrangements(c); way->name; way++)
        g_string_append_printf(headings, "|%s", way->name);
    table *t = table_create(g_string_append(headings, "|auto's p90|fits")->str);
    for (int cameras = 1; cameras <= c->rows; cameras++) {
        if (!is_worth_a_row(c, mode, cameras))
            continue;
        const prediction *tick = &c->ticks[mode][cameras - 1];
        table_add(t, "%d", cameras);
        for (const named_arrangement *way = capacity_arrangements(c); way->name; way++)
            table_add(t, "%s", format_ms(tick->median_ns[way->arrangement]).text);
        table_add(t, "%s", format_ms(tick->p90_ns).text);
        table_add(t, "%s", answers[capacity_bottleneck(c, mode, cameras)]);
    }
    return t;
}

static const char *introduce_command(bool altered)
{
    return altered ? "To run it, put back the passwords or unprintable characters that are left out here:"
                   : "To run it:";
}

GString *capacity_as_text(const capacity *c)
{
    g_autofree char *setup = describe_setup(c);
    g_autoptr(table) sources = tabulate_sources(c);
    GString *text = g_string_new(setup);
    g_string_append_c(text, '\n');
    table_describe(sources, text);
    for (int mode = 0; mode < c->modes; mode++) {
        g_autoptr(table) ticks = tabulate_ticks(c, mode);
        g_string_append_printf(text, "\n\n%s: the predicted tick in ms, by arrangement", mode_title(mode));
        table_describe(ticks, text);
    }
    g_auto(GStrv) paragraphs = advice_paragraphs(c);
    for (char **paragraph = paragraphs; *paragraph; paragraph++)
        format_paragraph(text, "\n\n", 0, *paragraph);
    bool altered;
    g_autofree char *line = advice_command(c, &altered);
    g_string_append_printf(text, "\n\n%s\n  %s\n\n", introduce_command(altered), line);
    verdict_describe(&c->found, text);
    return text;
}

/* With `mode` at MODE_COUNT, the scheduler's choice in each mode; otherwise every arrangement of that mode. */
static void plot_ticks(const capacity *c, report *page, const char *title, int mode)
{
    const named_arrangement *ways = capacity_arrangements(c);
    int count = 1;
    while (mode == MODE_COUNT ? count < c->modes : ways[count].name != NULL)
        count++;
    double *x = g_new(double, c->rows), *y = g_new(double, (size_t)count * c->rows);
    chart_line lines[ARRANGEMENT_COUNT];
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < c->rows; i++) {
            x[i] = i + 1;
            y[k * c->rows + i] = (mode == MODE_COUNT ? c->ticks[k][i].median_ns[ABR_ARRANGE_AUTO]
                                                     : c->ticks[mode][i].median_ns[ways[k].arrangement]) /
                                 1e6;
        }
        lines[k] = (chart_line){ .name = mode == MODE_COUNT ? mode_title(k) : ways[k].name,
                                 .x = x,
                                 .y = y + (size_t)k * c->rows,
                                 .count = c->rows };
    }
    report_add_lines(page, &(line_chart){ .title = title,
                                          .x_label = "cameras",
                                          .y_label = "median tick, ms",
                                          .lines = lines,
                                          .line_count = count,
                                          .whole_x = true,
                                          .limit_name = "deadline",
                                          .limit = c->deadline_ns / 1e6 });
    g_free(x);
    g_free(y);
}

bool capacity_write_report(const capacity *c, GError **error)
{
    report *page = c->page;
    if (!page)
        return true;
    g_auto(GStrv) paragraphs = advice_paragraphs(c);
    report_set_lead(page, paragraphs[0]);
    plot_ticks(c, page, "The predicted tick", MODE_COUNT);
    report_add_list(page, paragraphs + 1);
    bool altered;
    g_autofree char *line = advice_command(c, &altered);
    report_add_text(page, "%s", introduce_command(altered));
    report_add_command(page, line);
    report_add_stages(page, "A frame's mean time in the trial", "from its capture",
                      (const char *[]){ "queue", "pre", "infer", "post" }, &c->found.facts);
    for (int mode = 0; mode < c->modes; mode++) {
        g_autoptr(table) ticks = tabulate_ticks(c, mode);
        report_add_section(page, mode_title(mode));
        plot_ticks(c, page, "The predicted tick, by arrangement", mode);
        report_add_table(page, ticks);
    }
    g_autofree char *setup = describe_setup(c);
    g_autoptr(table) sources = tabulate_sources(c);
    report_add_section(page, "What was measured");
    report_add_text(page, "%s.", setup);
    report_add_table(page, sources);
    return report_write(page, &c->found, error);
}

static json_t *source_as_json(const capacity *c, int index)
{
    const preloaded_source *src = &c->preloaded.sources[index];
    const picture *first = preload_picture(&c->preloaded, index, 0);
    const abr_frame frame = first->frame;
    const source_savings *savings = c->modes == MODE_COUNT ? &c->profiles[MODE_INCREMENTAL].savings[index] : NULL;
    return json_pack("{ss si si so si so so? so?}", "name", src->name, "width", frame.width, "height", frame.height,
                     "fps", first->rate_hz ? value_rounded(first->rate_hz, 3) : json_null(), "frames",
                     (int)src->pictures->len, "age_ms", value_ms(src->age_ns), "work",
                     savings ? value_rounded(savings->work, 3) : NULL, "state_mb",
                     savings ? value_rounded((double)savings->state_bytes / 1e6, 1) : NULL);
}

static json_t *tick_as_json(const capacity *c, int mode, int cameras)
{
    if (mode >= c->modes)
        return json_null();
    const prediction *tick = &c->ticks[mode][cameras - 1];
    json_t *json = json_object();
    for (const named_arrangement *way = capacity_arrangements(c); way->name; way++)
        json_object_set_new(json, way->name, value_ms(tick->median_ns[way->arrangement]));
    json_object_set_new(json, "p90", value_ms(tick->p90_ns));
    return json;
}

static json_t *advice_as_json(const capacity *c)
{
    bool altered;
    g_autofree char *line = advice_command(c, &altered);
    return json_pack("{si sb sb so so ss sb}", "cameras", c->wanted, "fits", capacity_suffices(c), "incremental",
                     c->mode == MODE_INCREMENTAL, "tick_ms", value_ms(capacity_tick(c)->median_ns[ABR_ARRANGE_AUTO]),
                     "highest_fps", value_rounded(capacity_highest_fps(c), 3), "command", line, "command_altered",
                     altered);
}

json_t *capacity_as_json(const capacity *c)
{
    json_t *sources = json_array(), *ticks = json_array();
    for (int i = 0; i < c->preloaded.count; i++)
        json_array_append_new(sources, source_as_json(c, i));
    for (int cameras = 1; cameras <= c->rows; cameras++)
        json_array_append_new(ticks,
                              json_pack("{si so so}", "cameras", cameras, "exact", tick_as_json(c, MODE_EXACT, cameras),
                                        "incremental", tick_as_json(c, MODE_INCREMENTAL, cameras)));
    json_t *fit = json_pack("{si so?}", "exact", c->fit[MODE_EXACT], "incremental",
                            c->modes == MODE_COUNT ? json_integer(c->fit[MODE_INCREMENTAL]) : NULL);
    json_t *check = json_pack("{si ss so so}", "cameras", c->check.cameras, "arrangement",
                              abr_arrangement_name(c->check.arrangement), "predicted_ms",
                              value_ms(c->check.predicted_ns), "measured_ms", value_ms(c->check.measured_ns));
    if (c->cascade->gpu)
        json_object_set_new(check, "device_ms", value_device_ms(c->check.device));
    const abr_model_info *info = c->cascade->info;
    return json_pack("{so ss ss so* ss si so so so so so so so so so so}", "model", value_text(c->opts->model),
                     "backend", info->backend, "device", info->device, "device_name",
                     c->cascade->gpu ? value_text(info->device_name) : NULL, "precision", info->precision, "threads",
                     abr_engine_threads(c->cascade->engine), "fps", value_rounded(c->fps, 3), "deadline_ms",
                     value_ms(c->deadline_ns), "tolerance", value_rounded(c->incremental.tolerance, 6), "decode_ms",
                     value_ms(c->preloaded.decode_ns), "sources", sources, "fit", fit, "ticks", ticks, "advice",
                     advice_as_json(c), "check", check, "verdict", verdict_as_json(&c->found));
}
