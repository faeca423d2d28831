/* Small arithmetic that every layer uses. */
#ifndef ABR_BASE_NUMBERS_H
#define ABR_BASE_NUMBERS_H

#include <stdint.h>

#define ABR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ABR_CACHE_LINE 64

static inline int64_t abr_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t abr_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t abr_clamp(int64_t x, int64_t low, int64_t high)
{
    return abr_max(low, abr_min(x, high));
}

/* For x >= 0 and step > 0. */
static inline int64_t abr_divide_up(int64_t x, int64_t step)
{
    return x / step + (x % step != 0);
}

static inline int64_t abr_round_up(int64_t x, int64_t step)
{
    return abr_divide_up(x, step) * step;
}

#endif
