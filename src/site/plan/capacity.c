#include "capacity.h"

#include "report/cpu_time.h"
#include "report/curve.h"
#include "report/histogram.h"
#include "report/stages.h"
#include "site/camera_list.h"
#include "util/pinned.h"

#define STATE_SHARE 0.25 /* Of the memory, as in abr_engine_options. */
#define ROWS_PAST_THE_FIT 2
#define WORTH_A_TOLERANCE 0.9 /* Of the exact tick. */
#define CHECK_BUDGET_NS 4000000000
#define LONGEST_CHECKED_TICK_NS 1e9
#define MOST_CHECKED_CAMERAS 32 /* Each holds its incremental state. */

static bool choose_rate(capacity *c, GError **error)
{
    c->fps = c->opts->fps;
    for (int i = 0; !c->opts->fps && i < c->preloaded.count; i++)
        c->fps = MAX(c->fps, preload_picture(&c->preloaded, i, 0)->rate_hz);
    if (c->fps <= 0)
        return fail_usage(error, "no source states a frame rate: give --fps");
    c->deadline_ns = c->opts->deadline_ms ? MIN(c->opts->deadline_ms * 1e6, 1e9 / c->fps) : 1e9 / c->fps;
    return true;
}

static bool take_gpu_profiles(capacity *c, GError **error)
{
    options_progress(c->opts, -1, "compiling kernels");
    const double tolerance = c->modes == MODE_COUNT ? c->incremental.tolerance : NOT_GIVEN;
    for (int i = 0; i < c->preloaded.count && c->cascade->info->free_size; i++)
        cascade_warm_up(c->cascade, &preload_picture(&c->preloaded, i, 0)->frame, tolerance, NULL);
    for (int mode = 0; mode < c->modes; mode++)
        if (!profile_gpu(&c->profiles[mode], c->wanted, c->deadline_ns, error))
            return false;
    return true;
}

static bool take_profiles(capacity *c, GError **error)
{
    const options *opts = c->opts;
    const char *problem = c->cascade->info->incremental_problem;
    if (problem && opts->tolerance != NOT_GIVEN)
        return fail_usage(error, "%s", problem);
    c->modes = !problem && c->preloaded.shortest >= FEWEST_INCREMENTAL_FRAMES ? MODE_COUNT : 1;
    if (c->modes == 1 && opts->tolerance != NOT_GIVEN)
        return fail(error, "--incremental is planned on %d frames or more, and a source gave %d",
                    FEWEST_INCREMENTAL_FRAMES, c->preloaded.shortest);
    c->incremental = (abr_incremental)ABR_INIT(abr_incremental);
    c->incremental.tolerance = opts->tolerance == NOT_GIVEN ? ABR_DEFAULT_TOLERANCE : (float)opts->tolerance;
    c->incremental.lifetime = opts->lifetime;
    c->state_limit_bytes = opts->state_limit_mb ? opts->state_limit_mb * 1e6 : STATE_SHARE * (double)abr_memory_limit();
    c->profiles[MODE_EXACT] = (profile){ { c->cascade, &c->preloaded, NULL }, .most_rounds = opts->frames };
    c->profiles[MODE_INCREMENTAL] =
        (profile){ { c->cascade, &c->preloaded, &c->incremental }, .most_rounds = c->preloaded.shortest - 1 };
    return c->cascade->gpu ? take_gpu_profiles(c, error) : profile_cpu(c->profiles, c->modes, error);
}

/* What decoding one frame of each camera takes from all the cores. */
static double decoding_ns(const capacity *c, int cameras)
{
    return cameras * c->preloaded.decode_ns / abr_engine_threads(c->cascade->engine);
}

/* A GPU computes while the cores decode. */
static double shortest_period_ns(const capacity *c, const prediction *tick, int cameras)
{
    const double tick_ns = tick->median_ns[ABR_ARRANGE_AUTO];
    return c->cascade->gpu ? MAX(tick_ns, decoding_ns(c, cameras)) : tick_ns + decoding_ns(c, cameras);
}

double capacity_state_bytes(const capacity *c, inference_mode mode, int cameras)
{
    double bytes = 0;
    for (int i = 0; i < cameras; i++)
        bytes += (double)c->profiles[mode].savings[i % c->preloaded.count].state_bytes;
    return bytes;
}

int capacity_oldest_source(const capacity *c, int cameras)
{
    int oldest = 0;
    for (int i = 1; i < MIN(cameras, c->preloaded.count); i++)
        oldest = c->preloaded.sources[i].age_ns > c->preloaded.sources[oldest].age_ns ? i : oldest;
    return oldest;
}

static bottleneck find_bottleneck(const capacity *c, inference_mode mode, int cameras, const prediction *tick)
{
    if (decoding_ns(c, cameras) > MAX(1e9 / c->fps, tick->median_ns[ABR_ARRANGE_AUTO]))
        return BOTTLENECK_DECODING;
    if (tick->p90_ns > c->deadline_ns)
        return BOTTLENECK_DEADLINE;
    /* The deadline of `run` counts from a frame's capture. */
    const double age_ns = c->preloaded.sources[capacity_oldest_source(c, cameras)].age_ns;
    if (c->opts->deadline_ms && age_ns + tick->p90_ns > c->opts->deadline_ms * 1e6)
        return BOTTLENECK_AGE;
    if (shortest_period_ns(c, tick, cameras) > 1e9 / c->fps)
        return BOTTLENECK_DECODING;
    return capacity_state_bytes(c, mode, cameras) > c->state_limit_bytes ? BOTTLENECK_STATE : BOTTLENECK_NONE;
}

bottleneck capacity_bottleneck(const capacity *c, inference_mode mode, int cameras)
{
    return find_bottleneck(c, mode, cameras, &c->ticks[mode][cameras - 1]);
}

static int count_fitting(const capacity *c, inference_mode mode)
{
    int fitting = 0;
    for (int too_many = MOST_PLANNED_CAMERAS + 1; too_many - fitting > 1;) {
        const int cameras = (fitting + too_many) / 2;
        const prediction tick = profile_predict(&c->profiles[mode], cameras);
        *(find_bottleneck(c, mode, cameras, &tick) == BOTTLENECK_NONE ? &fitting : &too_many) = cameras;
    }
    return fitting;
}

static void predict(capacity *c)
{
    c->rows = c->wanted;
    for (int mode = 0; mode < c->modes; mode++) {
        c->fit[mode] = count_fitting(c, mode);
        if (!c->opts->planned_cameras)
            c->rows = MAX(c->rows, MIN(c->fit[mode] + ROWS_PAST_THE_FIT, MOST_PLANNED_CAMERAS));
    }
    for (int mode = 0; mode < c->modes; mode++) {
        c->ticks[mode] = g_new0(prediction, c->rows);
        for (int i = 0; i < c->rows; i++)
            c->ticks[mode][i] = profile_predict(&c->profiles[mode], i + 1);
    }
}

/* Prefers exact results, unless a tolerance is given, makes the cameras fit, or clearly shortens their tick. */
static inference_mode choose_mode(const capacity *c)
{
    if (c->opts->tolerance != NOT_GIVEN)
        return MODE_INCREMENTAL;
    if (c->modes == 1 || c->profiles[MODE_INCREMENTAL].dense_was_quicker ||
        capacity_bottleneck(c, MODE_EXACT, c->wanted) == BOTTLENECK_NONE)
        return MODE_EXACT;
    const double exact_ns = c->ticks[MODE_EXACT][c->wanted - 1].median_ns[ABR_ARRANGE_AUTO];
    const double incremental_ns = c->ticks[MODE_INCREMENTAL][c->wanted - 1].median_ns[ABR_ARRANGE_AUTO];
    const bool too_slow = capacity_bottleneck(c, MODE_EXACT, c->wanted) != BOTTLENECK_AGE;
    const bool pays = capacity_bottleneck(c, MODE_INCREMENTAL, c->wanted) == BOTTLENECK_NONE ||
                      (too_slow && incremental_ns < WORTH_A_TOLERANCE * exact_ns);
    return pays ? MODE_INCREMENTAL : MODE_EXACT;
}

static double fixed_cost_ns(const profile *s)
{
    if (!s->measured) {
        g_auto(histogram) starts = { 0 };
        for (guint i = 0; i < s->costs.starts_ns->len; i++)
            histogram_add(&starts, g_array_index(s->costs.starts_ns, int64_t, i));
        return histogram_median(&starts);
    }
    curve_point *points = g_new(curve_point, s->measured->len);
    for (guint i = 0; i < s->measured->len; i++) {
        const measured_tick *each = &g_array_index(s->measured, measured_tick, i);
        points[i] = (curve_point){ each->cameras, each->tick.median_ns[ABR_ARRANGE_AUTO], 0 };
    }
    const curve line = curve_analyse(points, s->measured->len);
    g_free(points);
    return line.fixed_ns;
}

/* `facts` are of ticks that ran back to back. Where they fit, the cores wait for the rest of each period. Where
 * decoding keeps them from it, they wait for that. Otherwise the question is why a tick is so long. */
static void find_verdict(capacity *c, verdict_input facts)
{
    const double tick_ns = capacity_tick(c)->median_ns[ABR_ARRANGE_AUTO];
    if (capacity_suffices(c))
        facts.camera_ns = 1e9 / c->fps - tick_ns;
    else if (capacity_bottleneck(c, c->mode, c->wanted) == BOTTLENECK_DECODING)
        facts.decode_ns = shortest_period_ns(c, capacity_tick(c), c->wanted) - tick_ns;
    const double ticking = tick_ns / (tick_ns + facts.camera_ns + facts.decode_ns);
    facts.undecoded = facts.decode_ns ? 1 - ticking : 0;
    facts.busy *= ticking;
    facts.contended *= ticking;
    facts.fixed_ns = fixed_cost_ns(&c->profiles[c->mode]);
    facts.per_image_ns = MAX(tick_ns - facts.fixed_ns, 0) / c->wanted;
    facts.images = c->wanted;
    facts.batch_limit = c->check.cameras;
    facts.incremental = c->mode == MODE_INCREMENTAL;
    for (int i = 0; i < c->wanted; i++)
        facts.age_ns += c->preloaded.sources[i % c->preloaded.count].age_ns / c->wanted;
    c->found = verdict_classify(&facts);
    const int oldest = capacity_oldest_source(c, c->wanted);
    if (capacity_bottleneck(c, c->mode, c->wanted) == BOTTLENECK_AGE)
        verdict_override_for_age(&c->found, oldest, c->preloaded.sources[oldest].age_ns, capacity_tick(c)->p90_ns,
                                 c->opts->deadline_ms * 1e6);
}

static bool check(capacity *c, GError **error)
{
    prediction_check *result = &c->check;
    result->cameras = MIN(c->wanted, MOST_CHECKED_CAMERAS);
    while (result->cameras > 1 && c->ticks[c->mode][result->cameras - 1].p90_ns > LONGEST_CHECKED_TICK_NS)
        result->cameras--;
    options_progress(c->opts, -1, "checking the prediction");
    const profile *s = &c->profiles[c->mode];
    g_autoptr(trial) r = trial_create(&s->setup, ABR_ARRANGE_AUTO, result->cameras, error);
    if (!r)
        return false;
    g_auto(histogram) ticks = { 0 };
    stage_sums sums = { .contended_ns = -cpu_contention_ns() };
    int arranged[ARRANGEMENT_COUNT] = { 0 };
    const int64_t end_ns = abr_now_ns() + CHECK_BUDGET_NS;
    do {
        if (!trial_tick(r, error))
            return false;
        histogram_add(&ticks, r->tick_ns);
        for (int i = 0; i < r->count; i++) {
            const abr_result_info *info = &r->cameras[i].latest;
            stages_add(&sums, info);
            if (++arranged[info->arrangement] > arranged[result->arrangement])
                result->arrangement = info->arrangement;
        }
    } while (ticks.count < s->most_rounds && abr_now_ns() < end_ns);
    sums.contended_ns += cpu_contention_ns();
    result->predicted_ns = c->ticks[c->mode][result->cameras - 1].median_ns[ABR_ARRANGE_AUTO];
    result->measured_ns = histogram_median(&ticks);
    result->device = launches_share(&sums.launches, ticks.count);
    find_verdict(c, stages_as_verdict_input(&sums, c->cascade->engine, c->cascade->info, (double)ticks.sum));
    return true;
}

static bool find(capacity *c, GError **error)
{
    c->wanted = c->opts->planned_cameras ? c->opts->planned_cameras : (int)g_strv_length(c->opts->sources);
    options_progress(c->opts, -1, "reading the sources");
    if (!preload_sources(&c->preloaded, c->cascade, error) || !choose_rate(c, error) || !take_profiles(c, error))
        return false;
    predict(c);
    c->mode = choose_mode(c);
    return check(c, error);
}

static bool load(capacity *c, options *opts, GError **error)
{
    if (!camera_list_complete(opts, error) || !report_open(&c->page, opts, "plan", error))
        return false;
    opts->reconnect.attempts = opts->reconnect.attempts == NOT_GIVEN ? 1 : opts->reconnect.attempts;
    /* --state-limit is for the cameras that are planned, and must not limit those that measure. */
    c->measuring = *opts;
    c->measuring.state_limit_mb = 0;
    c->cascade = cascade_load(&c->measuring, NULL, error);
    if (!c->cascade || !cascade_check_takes_frames(c->cascade, error))
        return false;
    pinning_serve(c->cascade->model, opts->pin_limit_mb);
    return gst_init_check(NULL, NULL, error);
}

bool capacity_find(capacity *c, options *opts, GError **error)
{
    *c = (capacity){ .opts = opts };
    const bool found = load(c, opts, error) && find(c, error);
    options_progress(c->opts, 0, NULL);
    return found;
}

void capacity_clear(capacity *c)
{
    if (c->cascade)
        pinning_release(c->cascade->model);
    for (int mode = 0; mode < MODE_COUNT; mode++) {
        profile_clear(&c->profiles[mode]);
        g_free(c->ticks[mode]);
    }
    preload_clear(&c->preloaded);
    verdict_clear(&c->found);
    abr_cascade_destroy(c->cascade);
    report_destroy(c->page);
}

const named_arrangement *capacity_arrangements(const capacity *c)
{
    static const named_arrangement on_cpu[] = { { ABR_ARRANGE_AUTO, "auto" },
                                                { ABR_ARRANGE_PER_CORE, "per-core" },
                                                { ABR_ARRANGE_TOGETHER, "all-cores" },
                                                { ABR_ARRANGE_BATCH, "batch" },
                                                { 0 } };
    static const named_arrangement on_gpu[] = { { ABR_ARRANGE_AUTO, "auto" },
                                                { ABR_ARRANGE_TOGETHER, "one-at-a-time" },
                                                { 0 } };
    return c->cascade->gpu ? on_gpu : on_cpu;
}

const prediction *capacity_tick(const capacity *c)
{
    return &c->ticks[c->mode][c->wanted - 1];
}

bool capacity_suffices(const capacity *c)
{
    return capacity_bottleneck(c, c->mode, c->wanted) == BOTTLENECK_NONE;
}

double capacity_highest_fps(const capacity *c)
{
    return 1e9 / MAX(capacity_tick(c)->p90_ns, shortest_period_ns(c, capacity_tick(c), c->wanted));
}
