/* What `bench` measures: every batch, at each size, in each precision, on each device. */
#ifndef CLI_EXPLAIN_SWEEP_H
#define CLI_EXPLAIN_SWEEP_H

#include "../measure.h"
#include "report/curve.h"

/* The batches of one size, precision and device. */
typedef struct {
    char *backend, *device, *precision, *kernels, *hardware;
    char *device_name; /* NULL on the CPU. */
    char *size;        /* As "HxW", or NULL if there is none. */
    char *name;        /* Such as "cpu, fp32, 640x640". */
    int threads;
    int64_t load_ns;
    GArray *measurements;
    curve costs;
    verdict found; /* At the largest batch. */
} series;

typedef struct {
    GArray *series;
    GPtrArray *skipped; /* Of strings: why some size, precision or device did not run. */
    bool failed;        /* One was skipped for another reason than that this build or the model does not take it. */
} sweep;

/* Says what is skipped. Succeeds if there is a series. Clear `result` afterwards, whether this succeeds or not. */
bool sweep_run(sweep *result, const options *opts, GError **error);
void sweep_clear(sweep *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sweep, sweep_clear)

#endif
