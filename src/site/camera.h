/* A camera is one source and one pipeline: it submits pictures, and delivers results to the site and its monitor. */
#ifndef SITE_CAMERA_H
#define SITE_CAMERA_H

#include "pipeline/pipeline.h"
#include "report/monitor/monitor.h"
#include "save.h"
#include "verify.h"

#include <abreast/site.h>
#include <stdatomic.h>

/* What all the cameras of a site share. */
typedef struct {
    const options *opts;
    abr_site_options how;
    abr_cascade *cascade;
    monitor *monitor;
    saver *saver;       /* NULL without --save. */
    verifier *verifier; /* NULL without --verify. */
    GCancellable *stop;
    atomic_bool damaged;         /* Some frames were lost, and the log has said so. */
    atomic_bool dense_explained; /* The log has said that a GPU runs dense where that is quicker. */
    _Atomic(GError *) fatal;     /* Owned: the first failure that ended the run for all. */
} site_state;

/* Takes `error`, and stops every camera. */
void site_abort(site_state *run, GError *error);

typedef enum { READER_AWAY, READER_IN_SOURCE, READER_ABANDONED } reader_place;

typedef struct {
    site_state *run;
    int index, number; /* Its place in this run, and among all that are listed. */
    char *name;        /* The source, fit to be shown. */
    source *source;    /* NULL if it did not open. */
    atomic_bool live;
    bool waits;            /* It is a file, and starts only when another of its kind has ended. */
    bool up;               /* It is live, and has given a frame since its last fault. */
    char *outage;          /* The cause of the latest outage since its last frame; NULL if there is none. */
    int64_t down_since_ns; /* The first of those outages. */
    _Atomic reader_place reader;
    _Atomic int64_t entered_ns;         /* When the reader last went into the source. */
    bool stall_reported, state_refused; /* The second: the state limit made some frame run dense. */
    abr_pipeline *pipeline;
    GQueue preloaded;
    atomic_bool broken; /* A video's frame failed to run, as the rest of them would. */
    atomic_int unanswered;
    _Atomic int64_t decoded, passed; /* Frames, for the progress bar. The second were passed over by `interval`. */
    int64_t latest_total_ns;         /* Its latest result's latency. Read it only after camera_drain(). */
} camera;

/* Call these three in order, on a zeroed `cam`. The second opens the source, which can hang, and may be left out. One
 * that does not open is reported, and leaves a camera with no pictures. The third makes the pipeline, if it has
 * none yet. */
void camera_init(camera *cam, site_state *run, int index);
void camera_open(camera *cam, int decoder_threads);
void camera_attach(camera *cam, int depth);

/* After its last picture. This can hang, and closing the source cannot once it is done. */
void camera_hang_up(camera *cam);

/* After that: waits for its results, and frees its pipeline and all else that only a running camera needs. */
void camera_end(camera *cam);
void camera_close(camera *cam, bool with_source);

/* Says so, once, if a source that has no watchdog has kept its reader past the timeout. Safe beside that reader. */
void camera_report_stall(camera *cam);

/* Decodes everything now, taking the bytes from `budget`. Aborts the run if they do not fit. */
void camera_preload(camera *cam, int64_t *budget);

/* The caller owns the result; NULL at the end. Reports the pictures that cannot be read, and passes over them. */
picture *camera_next(camera *cam);

/* For a thread that is stuck in this camera's source: if it ever comes out, it sleeps for good. The camera's memory
 * must then stay, and the process must end by _exit(). False if no thread is in there. Safe from any thread. */
bool camera_abandon(camera *cam);

/* Takes `pic`. Latency counts from `capture_ns`, or if that is 0, from when the stream accepts it. */
void camera_submit(camera *cam, picture *pic, int64_t capture_ns);

/* Returns when every result is written. */
void camera_drain(camera *cam);

#endif
