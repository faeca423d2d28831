/* What a plan's launches cost, and so how to cut a job into them, and whether incremental inference pays. It knows
 * nothing of the device but the times that it is told. */
#ifndef ABR_BACKEND_CUDA_TUNING_H
#define ABR_BACKEND_CUDA_TUNING_H

#include "backend/cuda/device.h"

/* Compares incremental with dense runs, for jobs of about one size. */
typedef struct {
    double incremental_ns, dense_ns; /* Over the jobs of this round; the second is predicted. */
    int jobs;
    double dense_scale; /* What dense jobs have taken, over their prediction; 0 until one has run. */
    int dense_jobs_left, losses;
} abr_comparison;

/* All zero is a plan that has not been measured, whose launches are as large as they can be. */
typedef struct {
    int measured;                          /* The largest size that has been. */
    double launch_ns[ABR_MOST_LAUNCH + 1]; /* Of the dense sequence, by size. */
    double upload_ns, work;                /* A sample's, lately. */
    abr_comparison comparisons[10];        /* By the logarithm of the job's size. */
} abr_tuning;

/* In rising order of size. Returns whether a launch of twice the size may do better. */
bool abr_tuning_measure(abr_tuning *tuning, int size, double ns);

/* The size of launch, up to `most`, that ends `count` samples soonest. */
int abr_tuning_size(const abr_tuning *tuning, int64_t count, int most, bool incremental);

/* For an incremental job that starts: whether it should run dense. */
bool abr_tuning_prefers_dense(abr_tuning *tuning, int64_t count);

/* A job whose samples all ran. */
typedef struct {
    int64_t count;
    int size;
    bool incremental;
    bool typical;                       /* No sample had to fill its state. */
    double upload_ns, compute_ns, work; /* The sums. */
} abr_job_report;

void abr_tuning_note(abr_tuning *tuning, const abr_job_report *job, int most_dense);

#endif
