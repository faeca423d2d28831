/* What a GPU did for some results. Those of one launch all carry its times, which count once. */
#ifndef REPORT_LAUNCHES_H
#define REPORT_LAUNCHES_H

#include "util/values.h"

#define REMEMBERED_LAUNCHES 256

/* Sums, and the end times by which the latest launches are recognised. Start from zeroed memory. */
typedef struct {
    int64_t count, images, kernels, upload_bytes;
    device_times times;
    int64_t results, unpinned;
    int64_t ends_ns[REMEMBERED_LAUNCHES];
} launches;

/* True if this is the first result of its launch. `device` may be NULL. */
static inline bool launches_add(launches *all, const abr_device_times *device)
{
    if (!device)
        return false;
    all->results++;
    all->unpinned += device->unpinned;
    for (int64_t i = all->count; i > MAX(all->count - REMEMBERED_LAUNCHES, 0); i--)
        if (all->ends_ns[(i - 1) % REMEMBERED_LAUNCHES] == device->end_ns)
            return false;
    all->ends_ns[all->count++ % REMEMBERED_LAUNCHES] = device->end_ns;
    all->images += device->launch_size;
    all->kernels += device->kernels;
    all->upload_bytes += (int64_t)device->upload_bytes;
    all->times.upload_ns += (double)device->upload_ns;
    all->times.launch_ns += (double)device->launch_ns;
    all->times.compute_ns += (double)device->compute_ns;
    all->times.download_ns += (double)device->download_ns;
    return true;
}

/* The times for each of so many launches, runs or ticks. */
static inline device_times launches_share(const launches *all, double parts)
{
    const device_times *t = &all->times;
    return (device_times){ t->upload_ns / parts, t->launch_ns / parts, t->compute_ns / parts, t->download_ns / parts };
}

typedef struct {
    device_times times;
    double images, kernels, upload_bytes;
    double unpinned; /* The share of the results whose input was in ordinary memory. */
} mean_launch;

static inline mean_launch launches_mean(const launches *all)
{
    const double count = (double)MAX(all->count, 1);
    return (mean_launch){ launches_share(all, count), (double)all->images / count, (double)all->kernels / count,
                          (double)all->upload_bytes / count, (double)all->unpinned / (double)MAX(all->results, 1) };
}

#endif
