#include "incremental_summary.h"

#include "util/secrets.h"

#include <math.h>

static void add_heading(GString *text, const site_state *run)
{
    const options *opts = run->opts;
    g_string_append_printf(text, "\n\nincremental: tolerance %g, ", opts->tolerance);
    if (opts->tolerance > 0)
        g_string_append_printf(text, "and no error lives longer than %d frames", opts->lifetime);
    else
        g_string_append(text, "which is exact");
    g_string_append(text, "\ncamera    work  state, MB   noise");
    if (run->verifier)
        g_string_append(text, "  verified");
    if (run->verifier && run->cascade->info->layout != ABR_LAYOUT_RAW)
        g_string_append(text, "  objects   recall  precision  agreement");
}

/* Rounded down, so that 1.000 means every one. */
static void add_share(GString *text, int width, double share)
{
    if (isnan(share))
        g_string_append_printf(text, " %*s", width, "-");
    else
        g_string_append_printf(text, " %*.3f", width, floor(share * 1000 + 1e-9) / 1000);
}

static void add_agreement(GString *text, const agreement *objects, double confidence)
{
    if (!objects->recall.sure && !objects->precision.sure) {
        g_string_append_printf(text, "  no objects to compare: none scored %.3g or more",
                               agreement_sure_score(confidence));
        return;
    }
    const double recall = agreement_share(&objects->recall), precision = agreement_share(&objects->precision);
    g_string_append_printf(text, " %8" G_GINT64_FORMAT, objects->recall.sure);
    add_share(text, 8, recall);
    add_share(text, 10, precision);
    add_share(text, 10, fmin(recall, precision));
}

static void add_camera(GString *text, const camera *cam)
{
    const site_state *run = cam->run;
    const incremental_counts *incremental = &cam->incremental;
    g_string_append_printf(text, "\n%6d %7.3f", cam->number, incremental->work / cam->done);
    if (incremental->quicker_dense == cam->done) {
        g_string_append(text, "  ran dense: that measured quicker");
        return;
    }
    if (!incremental->state_bytes) {
        g_string_append_printf(text, "  ran dense%s", incremental->refused ? ": no room for its state" : "");
        return;
    }
    g_string_append_printf(text, run->cascade->gpu ? " %10.1f       -" : " %10.1f %7.2f",
                           incremental->state_bytes / 1e6, incremental->noise);
    if (!run->verifier)
        return;
    const verification *found = verifier_result(run->verifier, cam->index);
    g_string_append_printf(text, " %9" G_GINT64_FORMAT, found->frames);
    if (!found->frames)
        g_string_append_printf(text, "  too few frames for --verify=%d", run->opts->verify_interval);
    else if (run->cascade->info->layout != ABR_LAYOUT_RAW)
        add_agreement(text, &found->objects, run->cascade->confidence);
}

static void add_output_errors(GString *text, const abr_site *site)
{
    const char *heading = "\n\ncamera  largest error  in frame   RMS error  output";
    const abr_cascade *cascade = site->run.cascade;
    for (int index = 0; index < site->count; index++) {
        const output_error *outputs = verifier_result(site->run.verifier, index)->outputs;
        for (size_t i = 0; outputs && i < cascade->info->output_count; i++) {
            const difference *worst = &outputs[i].worst;
            g_autofree char *name = secrets_sanitize(abr_model_output(cascade->model, i)->name);
            g_autofree char *frame =
                worst->largest > 0 ? g_strdup_printf("%" G_GINT64_FORMAT, outputs[i].frame) : g_strdup("-");
            g_string_append_printf(text, "%s\n%6d %14.3g %9s %11.3g  %s", heading, index, worst->largest, frame,
                                   worst->rms, name);
            heading = "";
        }
    }
}

void incremental_summary_add(GString *text, const abr_site *site)
{
    add_heading(text, &site->run);
    int64_t done = 0, dense = 0;
    for (const camera *cam = site->cameras; cam != site->cameras + site->count; cam++) {
        if (cam->done)
            add_camera(text, cam);
        done += cam->done;
        dense += cam->incremental.quicker_dense;
    }
    if (dense)
        g_string_append_printf(text,
                               "\n%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT
                               " frames ran dense, which measured quicker on this device.",
                               dense, done);
    if (site->run.verifier)
        add_output_errors(text, site);
}
