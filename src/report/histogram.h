/* The distribution of any number of times, in fixed memory. Start from zeroed memory. */
#ifndef REPORT_HISTOGRAM_H
#define REPORT_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BUCKETS 4096

typedef struct {
    uint64_t buckets[HISTOGRAM_BUCKETS];
    uint64_t count;
    int64_t max_ns;
} histogram;

void histogram_add(histogram *times, int64_t ns);

/* The time that this share of them do not exceed, to within 0.25% between a microsecond and ten minutes. */
double histogram_quantile_ns(const histogram *times, double share);

#endif
