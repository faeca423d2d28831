#include "report/histogram.h"

#include <math.h>

/* For a normal distribution: from the median deviation to the standard one, and from a mean's error to a median's. */
#define MEDIAN_ERROR (1.4826 * 1.2533)

typedef struct {
    int64_t top, count; /* It holds the values above top - bin_width(top), up to `top`. */
} bin;

/* At most 0.25% of the value, and decimal, so that the round bounds of a metric fall between bins. */
static int64_t bin_width(int64_t value)
{
    int64_t unit = 1;
    while ((value - 1) / unit >= 10000)
        unit *= 10;
    const int64_t digits = (value - 1) / unit;
    return unit * (digits < 1000 ? 1 : digits < 2000 ? 2 : digits < 5000 ? 5 : 10);
}

static bin *bin_at(const histogram *h, guint index)
{
    return &g_array_index(h->bins, bin, index);
}

void histogram_add(histogram *h, int64_t value)
{
    value = MAX(value, 0);
    if (!h->bins)
        h->bins = g_array_new(FALSE, FALSE, sizeof(bin));
    const int64_t width = bin_width(value), top = (value + width - 1) / width * width;
    guint low = 0;
    for (guint high = h->bins->len; low < high;) {
        const guint middle = (low + high) / 2;
        if (bin_at(h, middle)->top < top)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == h->bins->len || bin_at(h, low)->top != top)
        g_array_insert_vals(h->bins, low, &(bin){ top, 0 }, 1);
    bin_at(h, low)->count++;
    h->min = h->count++ ? MIN(h->min, value) : value;
    h->max = MAX(h->max, value);
    h->sum += value;
}

histogram histogram_copy(const histogram *h)
{
    histogram copy = *h;
    copy.bins = h->bins ? g_array_copy(h->bins) : NULL;
    return copy;
}

void histogram_clear(histogram *h)
{
    g_clear_pointer(&h->bins, g_array_unref);
}

int64_t histogram_count_up_to(const histogram *h, int64_t bound)
{
    int64_t count = 0;
    for (guint i = 0; h->bins && i < h->bins->len && bin_at(h, i)->top <= bound; i++)
        count += bin_at(h, i)->count;
    return count;
}

/* `rank` counts from 1. */
static int64_t value_at(const histogram *h, int64_t rank)
{
    if (rank <= 1 || rank >= h->count)
        return rank <= 1 ? h->min : h->max;
    const bin *found = bin_at(h, 0);
    for (int64_t seen = found->count; seen < rank;)
        seen += (++found)->count;
    const int64_t middle = found->top - bin_width(found->top) / 2;
    return CLAMP(middle, h->min, h->max);
}

double histogram_quantile(const histogram *h, double share)
{
    return (double)value_at(h, (int64_t)ceil(share * (double)h->count - 1e-9));
}

double histogram_median(const histogram *h)
{
    return (double)(value_at(h, (h->count + 1) / 2) + value_at(h, h->count / 2 + 1)) / 2;
}

double histogram_median_error(const histogram *h)
{
    const double median = histogram_median(h);
    g_auto(histogram) deviations = { 0 };
    for (int64_t rank = 1; rank <= h->count; rank++)
        histogram_add(&deviations, llround(fabs((double)value_at(h, rank) - median)));
    return 2 * MEDIAN_ERROR * histogram_median(&deviations) / sqrt((double)h->count) / median;
}
