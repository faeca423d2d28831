#include "verdict.h"

#include "format.h"

#include <math.h>
#include <string.h>

#define BUSY_ENOUGH 0.8      /* Cores that work for less of the time are waiting for something. */
#define NOTABLE_WAIT 0.1     /* Of a frame's latency. A shorter wait explains no idle core. */
#define TOLERABLE_DROPS 0.02 /* A few frames are lost while a run warms up. */
#define NOTABLE_CONTENTION 0.1
#define NOTABLE_UNPINNED 0.1 /* A pool's buffers are pinned only when they come again. */
#define MOSTLY_FIXED 0.75    /* Of a run. Twice the images then cost at most a quarter more. */
/* About what a kernel takes whatever its size, while it has too few blocks to fill a GPU. */
#define LEAST_KERNEL_NS 4000

const char *verdict_name(verdict_kind kind)
{
    static const char *const names[] = { [VERDICT_STARVED] = "starved",
                                         [VERDICT_LAUNCH_BOUND] = "launch-bound",
                                         [VERDICT_COPY_BOUND] = "copy-bound",
                                         [VERDICT_SATURATED] = "saturated" };
    return names[kind];
}

static double work_ns(const verdict_input *e)
{
    return e->pre_ns + e->infer_ns + e->post_ns;
}

static double percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

static double dropped_share(const verdict_input *e)
{
    return e->dropped ? (double)e->dropped / (double)(e->frames + e->dropped) : 0;
}

static bool has_costs(const verdict_input *e)
{
    return e->fixed_ns > 0 || e->per_image_ns > 0;
}

static const char *either(const verdict_input *e, const char *on_cpu, const char *on_gpu)
{
    return e->gpu ? on_gpu : on_cpu;
}

static double launch_total_ns(const verdict_input *e)
{
    const device_times *t = &e->launch.times;
    return t->upload_ns + t->launch_ns + t->compute_ns + t->download_ns;
}

/* The times spent moving data and computing are those of one launch on a GPU, and of one frame on the CPU. */
static double moving_ns(const verdict_input *e)
{
    const device_times *t = &e->launch.times;
    return e->gpu ? t->upload_ns + t->download_ns + e->post_ns * (e->tensors ? 1 : e->launch.images)
                  : e->pre_ns + e->post_ns;
}

static double computing_ns(const verdict_input *e)
{
    return e->gpu ? e->launch.times.compute_ns : e->infer_ns;
}

static double fixed_share_of_costs(const verdict_input *e)
{
    return e->fixed_ns / (e->fixed_ns + e->per_image_ns * MAX(e->images ? e->images : e->batch, 1));
}

static double fixed_share_of_launch(const verdict_input *e)
{
    const device_times *t = &e->launch.times;
    const double total_ns = MAX(launch_total_ns(e), 1);
    if (has_costs(e))
        return MAX(fixed_share_of_costs(e), t->launch_ns / total_ns);
    return (t->launch_ns + MIN(e->launch.kernels * LEAST_KERNEL_NS, t->compute_ns)) / total_ns;
}

/* The share of one run that is a fixed cost. Without a cost curve, that is a frame's wait while cores are free. */
static double fixed_share(const verdict_input *e)
{
    if (e->gpu)
        return fixed_share_of_launch(e);
    if (has_costs(e))
        return fixed_share_of_costs(e);
    const double frames_per_core = MAX((double)e->batch_limit / MAX(e->cores, 1), 1);
    const double own_wait_ns = e->queue_ns - (frames_per_core - 1) * work_ns(e);
    return e->busy < BUSY_ENOUGH / 2 && own_wait_ns > 0 ? own_wait_ns / (own_wait_ns + work_ns(e)) : 0;
}

/* NULL if no stage outside the engine takes long enough to explain idle cores. */
static const char *slowest_outer_stage(const verdict_input *e)
{
    /* A decoder is at fault only if it accounts for most of the idle time. */
    const double decode_ns = e->undecoded > (1 - e->busy) / 2 ? e->decode_ns : 0;
    const double longest_ns = MAX(e->camera_ns, MAX(decode_ns, e->output_ns));
    if (longest_ns <= NOTABLE_WAIT * (e->queue_ns + work_ns(e)))
        return NULL;
    return longest_ns == e->camera_ns ? "cameras" : longest_ns == decode_ns ? "decoding" : "output";
}

const char *verdict_ways_to_save(const verdict_input *e)
{
    if (e->gpu && !e->half)
        return "--precision fp16, or a smaller --size or model";
    return e->tensors || e->dense_only ? "a smaller --size or model"
           : e->incremental            ? "a higher --incremental tolerance, or a smaller --size or model"
                                       : "--incremental, or a smaller --size or model";
}

static const char *advise_on_queue(const verdict_input *e)
{
    if (e->cores == 1)
        return e->tensors ? "Give it several requests at once." : "Give it more cameras.";
    return e->tensors ? "The model's steps cannot be shared among so many cores: see --layers. Give it fewer "
                        "--threads, or several requests at once."
                      : "Give it more cameras or fewer --threads, and leave --arrangement at auto.";
}

static void set_starved(verdict *v, const char *stage)
{
    const verdict_input *e = &v->facts;
    const char *cause, *advice;
    v->kind = VERDICT_STARVED;
    v->starved_by = stage;
    if (g_str_equal(stage, "cameras")) {
        v->healthy = dropped_share(e) <= TOLERABLE_DROPS;
        cause = v->healthy ? "the cameras, which is healthy: they give fewer frames than this machine could take"
                           : "the cameras, yet frames were dropped: they come in bursts, or cannot meet the deadline";
        advice = v->healthy
                     ? either(e, "Nothing needs mending. The cores have time for more frames.",
                              "Nothing needs mending. The device has time for more frames.")
                     : either(e,
                              "Allow a longer --deadline-ms, shorten a frame's time, or look for other work on these "
                              "cores.",
                              "Allow a longer --deadline-ms, or shorten a frame's time.");
    } else if (g_str_equal(stage, "decoding")) {
        cause = either(e, "decoding: the cores wait for frames to be read and decoded",
                       "decoding: the device waits for frames to be read and decoded");
        advice = "Use a hardware decoder, smaller frames or a lighter codec. To time the model alone, add --preload.";
    } else if (g_str_equal(stage, "output")) {
        cause = either(e, "the output: the cores wait for results to be written",
                       "the output: the device waits for results to be written");
        advice = "Read standard output faster or send it to a file, and leave out --save and --outputs.";
    } else if (g_str_equal(stage, "contention")) {
        cause = "contention: the workers are ready, and other threads have their cores";
        advice = e->cores == 1
                     ? "Stop other programs on this core."
                     : "Stop other programs on these cores, or give no more --threads than there are free cores.";
    } else {
        cause = either(e, "the queue: too little work is ready at once to occupy every core",
                       "the queue: too little work is ready at once to keep the device busy");
        advice = advise_on_queue(e);
    }
    v->headline = g_strdup_printf("Starved by %s.", cause);
    v->advice = g_strdup(advice);
}

static void set_launch_bound(verdict *v)
{
    v->kind = VERDICT_LAUNCH_BOUND;
    v->headline = g_strdup_printf("Launch-bound: %.0f%% of a run is a fixed cost, paid whatever it holds.",
                                  100 * fixed_share(&v->facts));
    v->advice =
        g_strdup(v->facts.tensors ? "Put more images in each run: a larger --batch, of a model whose batch is "
                                    "free, costs little more. A smaller model would gain little."
                                  : either(&v->facts,
                                           "More cameras or a larger model would cost little more. For throughput, "
                                           "try --arrangement batch.",
                                           "More cameras would cost little more, if their frames come together and so "
                                           "share a launch: see --group and --trigger."));
}

static const char *advise_on_copies(const verdict_input *e)
{
    const device_times *t = &e->launch.times;
    const double in_ns = e->gpu ? t->upload_ns : e->pre_ns;
    if (e->launch.unpinned > 0.5 && in_ns > moving_ns(e) / 2)
        return e->tensors ? "Raise --pin-limit, so that the inputs are pinned."
                          : "Have the frames pinned: raise --pin-limit, use a source that recycles its buffers, or "
                            "--preload files.";
    if (e->tensors)
        return "Make the inputs and outputs smaller. A faster model would gain little.";
    if (in_ns >= moving_ns(e) / 2)
        return "Ask the cameras for frames nearer the model's size. A faster model would gain little.";
    return t->download_ns > (moving_ns(e) - in_ns) / 2
               ? "Download less: leave out --outputs and --layout raw, or raise --conf."
               : "Raise --conf or lower --max-objects, so that fewer boxes are compared.";
}

static void set_copy_bound(verdict *v)
{
    const verdict_input *e = &v->facts;
    v->kind = VERDICT_COPY_BOUND;
    v->headline = g_strdup_printf("Copy-bound: moving data into and out of the %s takes %.0f%% of the work, more "
                                  "than the model itself.",
                                  either(e, "model", "device"),
                                  percent(moving_ns(e), moving_ns(e) + computing_ns(e) + e->launch.times.launch_ns));
    v->advice = g_strdup(advise_on_copies(e));
}

static void set_saturated(verdict *v)
{
    const verdict_input *e = &v->facts;
    v->kind = VERDICT_SATURATED;
    v->headline = g_strdup_printf("Saturated: the model's arithmetic fills the %s, so every added image adds its time.",
                                  either(e, "cores", "device"));
    g_autofree char *batching =
        fixed_share(e) < 0.05
            ? g_strdup("A larger batch will gain little")
            : g_strdup_printf("A larger batch can save at most %.0f%% of an image's time", 100 * fixed_share(e));
    v->advice = g_strdup_printf("%s. Do less for each image (%s), or %s.", batching, verdict_ways_to_save(e),
                                either(e, "add cores", "use a larger GPU"));
}

typedef struct {
    const char *key, *words;
    double ns;
} stage;

enum { STAGES = 7 };

static void list_stages(const verdict_input *e, stage stages[STAGES])
{
    const stage all[STAGES] = { { "camera", "waiting for its camera", e->camera_ns },
                                { "decode", "decoding", e->decode_ns },
                                { "queue", "in the queue", e->age_ns + e->queue_ns },
                                { "pre", either(e, e->tensors ? "copying" : "in preparation", "uploading"), e->pre_ns },
                                { "infer", "in the model", e->infer_ns },
                                { "post", "in post", e->post_ns },
                                { "output", "being written", e->output_ns } };
    memcpy(stages, all, sizeof all);
}

char *verdict_device_times(device_times t)
{
    return g_strdup_printf("%s ms to upload, %s ms to launch, %s ms to compute and %s ms to download",
                           format_ms(t.upload_ns).text, format_ms(t.launch_ns).text, format_ms(t.compute_ns).text,
                           format_ms(t.download_ns).text);
}

static void describe_launch(const mean_launch *launch, GString *text)
{
    g_autofree char *times = verdict_device_times(launch->times);
    const double images = round(10 * launch->images) / 10;
    g_string_append_printf(text, " A launch of %g image%s took %s.", images, images == 1 ? "" : "s", times);
    if (launch->unpinned > NOTABLE_UNPINNED)
        g_string_append_printf(text, " %.0f%% of the inputs were in unpinned memory, which uploads slowly.",
                               100 * launch->unpinned);
}

static char *describe_figures(const verdict_input *e)
{
    GString *text = g_string_new(NULL);
    if (e->gpu)
        g_string_printf(text, "The device was busy %.0f%% of the time.", 100 * e->busy);
    else
        g_string_printf(text, "The %d core%s busy %.0f%% of the time.", e->cores, e->cores == 1 ? " was" : "s were",
                        100 * e->busy);
    if (e->contended > NOTABLE_CONTENTION)
        g_string_append_printf(text, " Threads waited for a core %.0f%% of the time, which lengthens these figures.",
                               100 * MIN(e->contended, 1));
    stage stages[STAGES];
    list_stages(e, stages);
    bool any = false;
    for (const stage *s = stages; s != stages + STAGES; s++) {
        if (s->ns < 500)
            continue;
        g_string_append(text, any ? ", " : e->tensors ? " A request spent " : " A frame spent ");
        g_string_append_printf(text, "%s ms %s", format_ms(s->ns).text, s->words);
        any = true;
    }
    g_string_append(text, any ? "." : "");
    if (e->age_ns >= 500)
        g_string_append_printf(text, " Of its time in the queue, %s ms had passed when it arrived from its source.",
                               format_ms(e->age_ns).text);
    if (e->launch.images)
        describe_launch(&e->launch, text);
    if (has_costs(e))
        g_string_append_printf(text, " A run costs %s ms + %s ms an image.", format_ms(e->fixed_ns).text,
                               format_ms(e->per_image_ns).text);
    if (e->dropped)
        g_string_append_printf(text, " %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " frames (%.0f%%) were dropped.",
                               e->dropped, e->frames + e->dropped, 100 * dropped_share(e));
    if (e->late)
        g_string_append_printf(text, " %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " frames that ran ended late.",
                               e->late, e->frames);
    return g_string_free(text, FALSE);
}

static char *describe_batches(const verdict_input *e)
{
    if (e->batch_limit <= 1)
        return g_strdup("Batches held 1 image, and there was never a second to add.");
    const char *single = e->tensors ? ": each request ran as a job of its own" : ": each frame ran as a job of its own";
    return g_strdup_printf("Batches held %g of a possible %d images (%.0f%% full)%s.", round(10 * e->batch) / 10,
                           e->batch_limit, percent(e->batch, e->batch_limit), e->batch < 1.05 ? single : "");
}

verdict verdict_classify(const verdict_input *facts)
{
    verdict v = { .facts = *facts };
    const verdict_input *e = &v.facts;
    v.facts.busy = CLAMP(e->busy, 0, 1);
    const bool idle = e->busy < BUSY_ENOUGH;
    const bool copying = moving_ns(e) > MAX(computing_ns(e), e->launch.times.launch_ns);
    if (idle && slowest_outer_stage(e))
        set_starved(&v, slowest_outer_stage(e));
    else if (e->gpu ? !copying && fixed_share(e) > 0.5 : fixed_share(e) > (idle ? 0.5 : MOSTLY_FIXED))
        set_launch_bound(&v);
    else if (copying)
        set_copy_bound(&v);
    else if (idle)
        set_starved(&v, e->contended > (1 - e->busy) / 2 ? "contention" : "queue");
    else
        set_saturated(&v);
    v.figures = describe_figures(e);
    v.batches = describe_batches(e);
    return v;
}

void verdict_override(verdict *v, const char *starved_by, char *headline, char *advice)
{
    g_free(v->headline);
    g_free(v->advice);
    v->kind = VERDICT_STARVED;
    v->starved_by = starved_by;
    v->healthy = false;
    v->headline = headline;
    v->advice = advice;
}

bool verdict_override_for_age(verdict *v, int camera, double age_ns, double running_ns, double deadline_ns)
{
    if (running_ns > deadline_ns || age_ns < running_ns || age_ns + running_ns <= deadline_ns)
        return false;
    verdict_override(
        v, "source",
        g_strdup_printf("Starved by the source: camera %d's frames arrive %s ms after their capture, too old "
                        "for a deadline of %s ms.",
                        camera, format_ms(age_ns).text, format_ms(deadline_ns).text),
        g_strdup_printf("Cut the delay in that camera's encoder, network, buffers or decoder, or allow a "
                        "--deadline-ms above %.0f.",
                        ceil((age_ns + running_ns) / 1e6)));
    return true;
}

void verdict_clear(verdict *v)
{
    g_free(v->headline);
    g_free(v->figures);
    g_free(v->batches);
    g_free(v->advice);
}

void verdict_describe(const verdict *v, GString *text)
{
    format_paragraph(text, "Verdict: ", 2, v->headline);
    format_paragraph(text, "\n  ", 2, v->figures);
    format_paragraph(text, "\n  ", 2, v->batches);
    format_paragraph(text, "\n  Next: ", 2, v->advice);
}

json_t *verdict_as_json(const verdict *v)
{
    const verdict_input *e = &v->facts;
    stage stages[STAGES];
    list_stages(e, stages);
    json_t *times = json_object();
    for (const stage *s = stages; s != stages + STAGES; s++)
        json_object_set_new(times, s->key, value_rounded(s->ns / 1e6, 4));
    json_t *facts =
        json_pack("{si so so so so so so so si sI sI}", "cores", e->cores, "busy", value_rounded(e->busy, 3),
                  "contended", value_rounded(MIN(e->contended, 1), 3), "stages_ms", times, "age_ms",
                  value_rounded(e->age_ns / 1e6, 4), "fixed_ms", value_rounded(e->fixed_ns / 1e6, 4), "per_image_ms",
                  value_rounded(e->per_image_ns / 1e6, 4), "batch", value_rounded(e->batch, 2), "batch_limit",
                  e->batch_limit, "frames", (json_int_t)e->frames, "dropped", (json_int_t)e->dropped);
    if (e->gpu) {
        json_object_del(facts, "cores");
        json_object_del(facts, "contended");
        json_object_update_new(facts, json_pack("{so so so so}", "device_ms", value_device_ms(e->launch.times),
                                                "launch_size", value_rounded(e->launch.images, 2), "upload_mb",
                                                value_rounded(e->launch.upload_bytes / 1e6, 6), "unpinned",
                                                value_rounded(e->launch.unpinned, 3)));
    }
    return json_pack("{ss so sb ss ss ss ss so}", "kind", verdict_name(v->kind), "starved_by",
                     value_text(v->starved_by), "healthy", v->healthy, "headline", v->headline, "figures", v->figures,
                     "batches", v->batches, "advice", v->advice, "evidence", facts);
}
