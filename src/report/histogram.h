/* The distribution of any number of values, such as times in nanoseconds. Only the bins that are used take memory, so
 * it is small for a few values and bounded for many. Start from zeroed memory. */
#ifndef REPORT_HISTOGRAM_H
#define REPORT_HISTOGRAM_H

#include <glib.h>
#include <stdint.h>

typedef struct {
    int64_t count, sum, min, max; /* These are exact. */
    GArray *bins;                 /* In rising order. */
} histogram;

void histogram_add(histogram *h, int64_t value); /* A negative one counts as 0. */
histogram histogram_copy(const histogram *h);    /* The caller clears the result. */
void histogram_clear(histogram *h);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(histogram, histogram_clear)

/* How many values do not exceed `bound`. Exact if that has at most three significant digits. */
int64_t histogram_count_up_to(const histogram *h, int64_t bound);

/* The least value that this share of them do not exceed, and their median, to within 0.25%. There must be a value. */
double histogram_quantile(const histogram *h, double share);
double histogram_median(const histogram *h);

/* Twice the standard error of the median of a few values, as a share of it. An outlier does not move it. */
double histogram_median_error(const histogram *h);

#endif
