/* Cameras and a machine on a test clock, around the real scheduling policy. */
#ifndef ABR_TESTS_SUPPORT_SIMULATION_H
#define ABR_TESTS_SUPPORT_SIMULATION_H

#include "support/test.h"

#include "engine/policy.h"

#define ABR_MS INT64_C(1000000)
#define ABR_SECOND (1000 * ABR_MS)

typedef struct {
    int cores;
    int64_t frame_ns; /* Of size 1, on one core. */
    double serial;    /* The share of that which more cores do not shorten. */
    double crowding;  /* How much longer a frame takes with all the other cores running others. */
    double batching;  /* The share of its time that each later frame of a batch saves. */
} abr_machine;

/* A live stream of depth 1. The test sets the first four, and the start of the queue. */
typedef struct {
    int64_t period_ns, next_ns;
    double work;
    abr_costs *costs; /* NULL for the simulation's. */
    abr_request_queue queue;

    abr_queued_request claims[2], *request; /* `request` is waiting, running or in the callback. */
    bool has_pending;
    int64_t pending_ns, returns_ns;
    double left, core_ns; /* Of the job that it leads: the share to do, and the time used. */
    int64_t started_ns;

    int64_t frames, results, displaced, hopeless, late;
    int64_t total_core_ns, latency_ns, most_latency_ns, last_capture_ns;
} abr_simulated_camera;

typedef struct {
    abr_machine machine;
    abr_policy policy;
    abr_costs costs;
    abr_group group;
    abr_simulated_camera *cameras;
    int count;
    int64_t now_ns, alarm_ns, most_running;
} abr_simulation;

/* The cameras all have that period, and are spread evenly over it; or, if `triggered`, are one group. */
abr_simulation *abr_simulation_create(abr_machine machine, int count, int64_t period_ns, bool triggered);
void abr_simulation_destroy(abr_simulation *sim);

/* Fails the test if a camera's results are out of order, or any frame is unaccounted for. */
void abr_simulation_run(abr_simulation *sim, int64_t duration_ns);

/* Zeroes the cameras' counts and latencies, but for what is under way. */
void abr_simulation_forget(abr_simulation *sim);

#endif
