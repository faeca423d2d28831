#include "pipeline/tracker.h"

#include "pipeline/assignment.h"
#include "pipeline/motion.h"

#include <math.h>

/* The least overlap with a track's predicted box, as intersection over union. A weak finding needs more. */
#define STRONG_OVERLAP 0.2f
#define WEAK_OVERLAP 0.5f

typedef struct {
    int64_t id;
    int model_id, class_id;
    motion motion;
    int missed;     /* Updates since it was last seen. */
    bool confirmed; /* Seen twice. Until then it ends at its first miss. */
    bool seen;      /* In this update. */
} track;

struct tracker {
    GArray *tracks;
    int64_t last_id, last_frame;
};

tracker *tracker_create(void)
{
    tracker *t = g_new0(tracker, 1);
    t->tracks = g_array_new(FALSE, FALSE, sizeof(track));
    return t;
}

void tracker_destroy(tracker *t)
{
    if (t)
        g_array_unref(t->tracks);
    g_free(t);
}

void tracker_reset(tracker *t)
{
    g_array_set_size(t->tracks, 0);
}

static float overlap(const float a[4], const float b[4])
{
    const float width = MIN(a[2], b[2]) - MAX(a[0], b[0]), height = MIN(a[3], b[3]) - MAX(a[1], b[1]);
    if (width <= 0 || height <= 0)
        return 0;
    const float shared = width * height;
    const float share = shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared);
    return isfinite(share) ? share : 0;
}

static int by_falling_score(const void *a, const void *b)
{
    const float first = (*(finding *const *)a)->score, second = (*(finding *const *)b)->score;
    return (first < second) - (first > second);
}

static GPtrArray *best_of(const GArray *findings)
{
    GPtrArray *best = g_ptr_array_new();
    for (guint i = 0; findings && i < findings->len; i++)
        g_ptr_array_add(best, &g_array_index(findings, finding, i));
    g_ptr_array_sort(best, by_falling_score);
    g_ptr_array_set_size(best, MIN((int)best->len, TRACKER_CAPACITY));
    return best;
}

typedef enum { CONFIRMED, CONFIRMED_WEAKLY, TENTATIVE } stage;

static bool takes_part(const track *k, stage s)
{
    return !k->seen && k->confirmed == (s != TENTATIVE) && (s != CONFIRMED_WEAKLY || !k->missed);
}

/* Continues the tracks of that stage with `candidates`, and leaves NULL in the place of each that it takes. */
static void associate(tracker *t, GPtrArray *candidates, stage s)
{
    const int columns = (int)candidates->len;
    track *tracks[TRACKER_CAPACITY];
    int column_of[TRACKER_CAPACITY], rows = 0;
    for (guint i = 0; i < t->tracks->len; i++)
        if (takes_part(&g_array_index(t->tracks, track, i), s))
            tracks[rows++] = &g_array_index(t->tracks, track, i);
    if (!rows || !columns)
        return;

    float *gains = g_new0(float, (size_t)(rows * columns));
    for (int i = 0; i < rows; i++) {
        float box[4];
        motion_box(&tracks[i]->motion, box);
        for (int j = 0; j < columns; j++) {
            const finding *found = candidates->pdata[j];
            if (found && found->class_id == tracks[i]->class_id && found->model_id == tracks[i]->model_id)
                gains[i * columns + j] =
                    overlap(box, found->box) - (s == CONFIRMED_WEAKLY ? WEAK_OVERLAP : STRONG_OVERLAP);
        }
    }
    assignment_solve(gains, rows, columns, column_of);
    g_free(gains);
    for (int i = 0; i < rows; i++) {
        if (column_of[i] < 0)
            continue;
        finding *found = g_steal_pointer(&candidates->pdata[column_of[i]]);
        motion_correct(&tracks[i]->motion, found->box);
        tracks[i]->seen = tracks[i]->confirmed = true;
        if (s != CONFIRMED_WEAKLY)
            found->track_id = tracks[i]->id;
    }
}

static void end_tracks(tracker *t)
{
    for (guint i = t->tracks->len; i-- > 0;) {
        track *k = &g_array_index(t->tracks, track, i);
        k->missed = k->seen ? 0 : k->missed + 1;
        if (k->missed)
            motion_hold_size(&k->motion);
        if (k->missed >= (k->confirmed ? TRACKER_PATIENCE : 1))
            g_array_remove_index(t->tracks, i);
    }
}

/* Ends the track that has been out of sight longest, if that is needed and there is one. */
static bool make_room(tracker *t)
{
    if (t->tracks->len < TRACKER_CAPACITY)
        return true;
    const track *tracks = &g_array_index(t->tracks, track, 0);
    guint stalest = 0;
    for (guint i = 1; i < t->tracks->len; i++)
        if (tracks[i].missed > tracks[stalest].missed)
            stalest = i;
    return tracks[stalest].missed && g_array_remove_index(t->tracks, stalest);
}

static void start_tracks(tracker *t, const GPtrArray *candidates)
{
    for (guint i = 0; i < candidates->len; i++) {
        finding *found = candidates->pdata[i];
        if (!found || !make_room(t))
            continue;
        const track started = { ++t->last_id, found->model_id, found->class_id, .motion = motion_start(found->box) };
        g_array_append_val(t->tracks, started);
        found->track_id = started.id;
    }
}

void tracker_update(tracker *t, int64_t frame, GArray *findings, const GArray *weak)
{
    if (frame <= t->last_frame)
        tracker_reset(t);
    for (guint i = 0; i < t->tracks->len; i++) {
        track *k = &g_array_index(t->tracks, track, i);
        motion_predict(&k->motion, (double)(frame - t->last_frame));
        k->seen = false;
    }
    t->last_frame = frame;

    g_autoptr(GPtrArray) strong = best_of(findings);
    g_autoptr(GPtrArray) faint = best_of(weak);
    associate(t, strong, CONFIRMED);
    associate(t, faint, CONFIRMED_WEAKLY);
    associate(t, strong, TENTATIVE);
    end_tracks(t);
    start_tracks(t, strong);
}

GArray *tracker_take_weak(GArray *findings, float confidence)
{
    GArray *weak = findings_create();
    guint kept = 0;
    for (guint i = 0; i < findings->len; i++) {
        const finding found = g_array_index(findings, finding, i);
        g_array_index(findings, finding, i) = (finding){ 0 };
        if (found.score > confidence)
            g_array_index(findings, finding, kept++) = found;
        else
            g_array_append_val(weak, found);
    }
    g_array_set_size(findings, kept);
    return weak;
}

void tracker_follow(tracker *t, int64_t frame, GArray *findings, const abr_result *result, int model_id,
                    float confidence)
{
    g_autoptr(GArray) all = findings_create();
    findings_add_result(all, result, model_id);
    g_autoptr(GArray) weak = tracker_take_weak(all, confidence);
    g_array_unref(tracker_take_weak(findings, confidence));
    tracker_update(t, frame, findings, weak);
}
