/* Times a model at one batch size, tensor in to tensor out. */
#ifndef CLI_MEASURE_H
#define CLI_MEASURE_H

#include "load.h"

typedef struct {
    char *name, *kind, *shape;
    uint64_t multiply_adds;
    double median_ns;
} timed_step;

typedef struct {
    int batch;
    int requests; /* How many make up the batch: more than one if the model's own batch is fixed. */
    char *shape;  /* Of the first input of a request. */
    guint runs;
    double median_ns, min_ns, p99_ns;
    uint64_t multiply_adds; /* Of the whole batch. */
    timed_step *steps;      /* Of one request, with --layers. */
    size_t step_count;
} measurement;

/* The smallest batch that the model takes. */
int measure_smallest_batch(const loaded_model *loaded);

/* Clear `result` afterwards, whether this succeeds or not. */
bool measure(measurement *result, const loaded_model *loaded, const options *opts, int batch, GError **error);
void measurement_clear(measurement *result);

#endif
