/* The counts and sums of a run, in memory that does not grow with its length. One thread at a time. */
#ifndef REPORT_MONITOR_TALLY_H
#define REPORT_MONITOR_TALLY_H

#include "report/launches.h"
#include "times.h"

typedef enum { STAGE_SOURCE, STAGE_QUEUE, STAGE_PRE, STAGE_INFER, STAGE_POST, STAGE_OUTPUT, STAGE_COUNT } stage;
extern const char *const stage_names[STAGE_COUNT];

/* Why a frame has no result. */
typedef enum { DROP_REPLACED, DROP_DEADLINE, DROP_REFUSED, DROP_CANCELLED, DROP_FAILED, DROP_COUNT } drop_reason;
extern const char *const drop_names[DROP_COUNT];

#define ARRANGEMENT_COUNT (ABR_ARRANGE_BATCH + 1)

/* Bucket i holds the values above bound i - 1, up to and including bound i. The last bucket has no bound. */
#define LATENCY_BOUNDS 18
#define BATCH_BOUNDS 10
extern const int64_t latency_bounds_ns[LATENCY_BOUNDS], batch_bounds[BATCH_BOUNDS];

typedef struct {
    int64_t count, sum_ns, buckets[LATENCY_BOUNDS + 1];
} latency_tally;

#define REMEMBERED_RESULTS 16

typedef struct {
    const char *name; /* NULL until the camera is added. */
    int number;       /* As users see it. */
    bool live, connected;
    int64_t deadline_ns; /* 0 if it has none. */
    int64_t skipped, frames_in, drops[DROP_COUNT], faults, last_written_ns;
    int64_t missed_age_ns; /* The sum of the ages on arrival of the live frames that were late, or dropped as such. */
    /* Of the frames that ran. */
    latency_tally latency;
    int64_t late, stage_ns[STAGE_COUNT];
    int64_t age_ns;          /* The part of a live camera's queueing that came before its frames arrived. */
    int64_t decoder_wait_ns; /* The time that a file's stream had room while a frame was decoded. */
    double work;             /* A sum. */
    size_t state_bytes;      /* The latest. */
    int most_at_once;        /* In the engine. */
    int64_t ready_ns[REMEMBERED_RESULTS];
} camera_tally;

typedef struct {
    GArray *cameras; /* Of camera_tally, by index. */
    int threads;     /* 1 for a GPU. */
    bool gpu, dense_only;
    int64_t start_ns, trigger_period_ns; /* The second is 0 without a trigger. */
    int64_t first_ns, last_ns;           /* When the first frame reached a worker or was dropped, and the last ended. */

    /* Of the frames that ran. */
    int64_t frames, core_ns;
    int64_t arranged[ARRANGEMENT_COUNT], batch_buckets[BATCH_BOUNDS + 1], batch_sum;
    int largest_batch;
    launches launches;
    int64_t least_way_in_ns, least_way_out_ns; /* From submission to a worker, and from there to the callback. */

    /* The time that live cameras' streams stood empty before so many frames, dropped ones included. */
    int64_t camera_wait_ns, camera_waits;

    latency_tally ticks;
    int64_t last_release_ns, last_tick_end_ns;
    int64_t trigger_wait_ns; /* From the end of a tick to the next trigger, unless that was late. */
} tally;

tally tally_create(void);
tally tally_copy(const tally *t);
void tally_clear(tally *t);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(tally, tally_clear)

/* Borrows `name`. */
void tally_add_camera(tally *t, int camera, const char *name, bool live);

/* Borrowed, until the next camera is added. */
camera_tally *tally_camera(const tally *t, guint camera);

void tally_add_result(tally *t, const monitored_frame *frame, const abr_result_info *info);
void tally_add_tick(tally *t, int64_t release_ns, int64_t latency_ns);

int64_t tally_dropped(const camera_tally *cam);

/* For a result with an error. */
drop_reason tally_drop_reason(const abr_result_info *info);

#endif
