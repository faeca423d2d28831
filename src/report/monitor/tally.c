#include "tally.h"

#define MS INT64_C(1000000)
#define NEGLIGIBLE 0.1

const char *const stage_names[STAGE_COUNT] = { "source", "queue", "pre", "infer", "post", "output" };
const char *const drop_names[DROP_COUNT] = { "replaced", "deadline", "refused", "cancelled", "failed" };

const int64_t latency_bounds_ns[LATENCY_BOUNDS] = {
    1 * MS,  2 * MS,   3 * MS,   5 * MS,   10 * MS,  15 * MS,  20 * MS,   30 * MS,   50 * MS,
    75 * MS, 100 * MS, 150 * MS, 200 * MS, 300 * MS, 500 * MS, 1000 * MS, 2000 * MS, 5000 * MS,
};
const int64_t batch_bounds[BATCH_BOUNDS] = { 1, 2, 3, 4, 6, 8, 12, 16, 32, 64 };

tally tally_create(void)
{
    return (tally){ .cameras = g_array_new(FALSE, TRUE, sizeof(camera_tally)),
                    .first_ns = INT64_MAX,
                    .least_way_in_ns = INT64_MAX,
                    .least_way_out_ns = INT64_MAX };
}

tally tally_copy(const tally *t)
{
    tally copy = *t;
    copy.cameras = g_array_copy(t->cameras);
    return copy;
}

void tally_clear(tally *t)
{
    g_clear_pointer(&t->cameras, g_array_unref);
}

camera_tally *tally_camera(const tally *t, guint camera)
{
    return &g_array_index(t->cameras, camera_tally, camera);
}

void tally_add_camera(tally *t, int camera, const char *name, bool live)
{
    g_array_set_size(t->cameras, MAX(t->cameras->len, (guint)camera + 1));
    *tally_camera(t, camera) = (camera_tally){ .name = name, .live = live };
}

static int bucket_of(int64_t value, const int64_t *bounds, int count)
{
    int bucket = 0;
    while (bucket < count && value > bounds[bucket])
        bucket++;
    return bucket;
}

static void add_latency(latency_tally *latency, int64_t ns)
{
    latency->count++;
    latency->sum_ns += ns;
    latency->buckets[bucket_of(ns, latency_bounds_ns, LATENCY_BOUNDS)]++;
}

drop_reason tally_drop_reason(const abr_result_info *info)
{
    if (info->error->code == ABR_DROPPED)
        return info->late ? DROP_DEADLINE : DROP_REPLACED;
    return info->error->code == ABR_CANCELLED ? DROP_CANCELLED : DROP_FAILED;
}

/* Counts this frame, and the earlier ones that had not ended when it came. */
static int frames_at_once(const camera_tally *cam, const abr_result_info *info)
{
    int count = 1;
    for (int i = 0; !cam->live && i < REMEMBERED_RESULTS; i++)
        count += cam->ready_ns[i] > info->capture_ns;
    return count;
}

static void add_to_camera(camera_tally *cam, const monitored_frame *frame, const abr_result_info *info)
{
    const int at_once = frames_at_once(cam, info);
    cam->most_at_once = MAX(cam->most_at_once, at_once);
    cam->ready_ns[cam->latency.count % REMEMBERED_RESULTS] = info->capture_ns + info->total_ns;
    /* The first frame's wait is the time to open its source. */
    cam->stage_ns[STAGE_SOURCE] += cam->latency.count ? frame->decoded_ns - frame->asked_ns : 0;
    add_latency(&cam->latency, info->total_ns);
    cam->late += info->late;
    cam->stage_ns[STAGE_QUEUE] += info->queue_ns;
    cam->stage_ns[STAGE_PRE] += info->pre_ns;
    cam->stage_ns[STAGE_INFER] += info->infer_ns;
    cam->stage_ns[STAGE_POST] += info->post_ns;
    cam->stage_ns[STAGE_OUTPUT] += frame->written_ns - frame->answered_ns;
    cam->work += info->work;
    cam->state_bytes = info->state_bytes;
}

static void add_waits(tally *t, camera_tally *cam, const monitored_frame *frame, const abr_result_info *info)
{
    const int64_t started_ns = info->capture_ns + info->queue_ns - info->batch_wait_ns;
    const int64_t way_in_ns = started_ns - MAX(info->capture_ns, frame->submitted_ns);
    t->least_way_in_ns = MIN(t->least_way_in_ns, way_in_ns);
    t->least_way_out_ns = MIN(t->least_way_out_ns, frame->answered_ns - info->capture_ns - info->total_ns);
    t->first_ns = MIN(t->first_ns, started_ns);

    /* A source's first frame waits for it to open, which says nothing of its pace. */
    if (cam->live || !cam->latency.count)
        return;
    /* A frame that then has to wait for room in its stream was decoded in time. */
    const int64_t decoding_ns = frame->decoded_ns - frame->asked_ns, held_ns = info->capture_ns - frame->submitted_ns;
    if (held_ns < decoding_ns * NEGLIGIBLE)
        cam->decoder_wait_ns += decoding_ns;
}

void tally_add_result(tally *t, const monitored_frame *frame, const abr_result_info *info)
{
    camera_tally *cam = tally_camera(t, frame->camera);
    if (cam->live && cam->last_written_ns) {
        t->camera_wait_ns += MAX(frame->submitted_ns - cam->last_written_ns, 0);
        t->camera_waits++;
    }
    const int64_t age_ns = cam->live ? MAX(frame->submitted_ns - info->capture_ns, 0) : 0;
    cam->missed_age_ns += info->late ? age_ns : 0;
    cam->last_written_ns = frame->written_ns;
    t->first_ns = MIN(t->first_ns, frame->written_ns);
    t->last_ns = MAX(t->last_ns, frame->written_ns);
    if (info->error) {
        cam->drops[tally_drop_reason(info)]++;
        return;
    }
    cam->age_ns += age_ns;
    add_waits(t, cam, frame, info);
    add_to_camera(cam, frame, info);
    t->frames++;
    t->core_ns += info->core_ns + (t->gpu ? 0 : info->post_ns);
    launches_add(&t->launches, info->device);
    t->arranged[info->arrangement]++;
    t->batch_buckets[bucket_of(info->batch_size, batch_bounds, BATCH_BOUNDS)]++;
    t->batch_sum += info->batch_size;
    t->largest_batch = MAX(t->largest_batch, info->batch_size);
}

void tally_add_tick(tally *t, int64_t release_ns, int64_t latency_ns)
{
    /* A trigger that is on time comes exactly one period after the last. */
    if (t->ticks.count && release_ns - t->last_release_ns <= t->trigger_period_ns + 1)
        t->trigger_wait_ns += release_ns - t->last_tick_end_ns;
    t->last_release_ns = release_ns;
    t->last_tick_end_ns = release_ns + latency_ns;
    add_latency(&t->ticks, latency_ns);
}

int64_t tally_dropped(const camera_tally *cam)
{
    int64_t dropped = 0;
    for (int reason = 0; reason < DROP_COUNT; reason++)
        dropped += cam->drops[reason];
    return dropped;
}
