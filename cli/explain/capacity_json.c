#include "capacity_output.h"

#include "advice.h"

static json_t *source_as_json(const capacity *c, int index)
{
    const clip *source_clip = &c->footage.clips[index];
    const picture *first = footage_picture(&c->footage, index, 0);
    const abr_frame frame = first->frame;
    const source_savings *savings = c->modes == MODE_COUNT ? &c->surveys[MODE_INCREMENTAL].savings[index] : NULL;
    return json_pack("{ss si si so si so so? so?}", "name", source_clip->name, "width", frame.width, "height",
                     frame.height, "fps", first->rate_hz ? value_rounded(first->rate_hz, 3) : json_null(), "frames",
                     (int)source_clip->pictures->len, "age_ms", value_ms(source_clip->age_ns), "work",
                     savings ? value_rounded(savings->work, 3) : NULL, "state_mb",
                     savings ? value_rounded((double)savings->state_bytes / 1e6, 1) : NULL);
}

static json_t *tick_as_json(const capacity *c, int mode, int cameras)
{
    if (mode >= c->modes)
        return json_null();
    const forecast *tick = &c->ticks[mode][cameras - 1];
    json_t *json = json_object();
    for (const contender *way = capacity_contenders(c); way->name; way++)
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
    for (int i = 0; i < c->footage.count; i++)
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
                     value_ms(c->footage.decode_ns), "sources", sources, "fit", fit, "ticks", ticks, "advice",
                     advice_as_json(c), "check", check, "verdict", verdict_as_json(&c->found));
}
