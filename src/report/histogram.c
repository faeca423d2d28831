#include "report/histogram.h"

#include <glib.h>
#include <math.h>

#define SHORTEST_NS 1000.0
#define GROWTH 1.005 /* From one bucket to the next. */

void histogram_add(histogram *times, int64_t ns)
{
    const long bucket = lround(log(fmax(ns / SHORTEST_NS, 1)) / log(GROWTH));
    times->buckets[MIN(bucket, HISTOGRAM_BUCKETS - 1)]++;
    times->count++;
    times->max_ns = MAX(times->max_ns, ns);
}

double histogram_quantile_ns(const histogram *times, double share)
{
    const uint64_t rank = (uint64_t)ceil(share * times->count);
    int bucket = 0;
    for (uint64_t seen = times->buckets[0]; seen < rank;)
        seen += times->buckets[++bucket];
    return rank == times->count ? times->max_ns : fmin(SHORTEST_NS * pow(GROWTH, bucket), times->max_ns);
}
