#include "curve.h"

#include "format.h"

#include <math.h>

#define LEAST_MARGIN 0.03 /* A smaller gain is not worth a larger batch, however sure it is. */

static double per_image_ns(const curve_point *p)
{
    return p->ns / p->images;
}

static double margin(const curve_point *a, const curve_point *b)
{
    return 1 + MAX(hypot(a->noise, b->noise), LEAST_MARGIN);
}

/* Fits the line by least squares on the relative errors, or else the largest batches would decide the fixed cost. */
static void fit(curve *c, const curve_point *points, size_t count)
{
    double w = 0, wx = 0, wy = 0, wxx = 0, wxy = 0;
    for (const curve_point *p = points; p != points + count; p++) {
        const double weight = 1 / (p->ns * p->ns), x = p->images;
        w += weight;
        wx += weight * x;
        wy += weight * p->ns;
        wxx += weight * x * x;
        wxy += weight * x * p->ns;
    }
    c->per_image_ns = MAX((w * wxy - wx * wy) / (w * wxx - wx * wx), 0);
    c->fixed_ns = (wy - c->per_image_ns * wx) / w;
    if (c->fixed_ns < 0) {
        c->fixed_ns = 0;
        c->per_image_ns = wxy / wxx;
    }
    for (const curve_point *p = points; p != points + count; p++)
        c->fit_error = MAX(c->fit_error, fabs((c->fixed_ns + c->per_image_ns * p->images) / p->ns - 1));
}

curve curve_analyse(const curve_point *points, size_t count)
{
    curve c = { .smallest = *points };
    const curve_point *quickest = points, *cheapest = points;
    for (const curve_point *p = points; p != points + count; p++) {
        c.fitted |= p->images != points->images;
        c.smallest = p->images < c.smallest.images ? *p : c.smallest;
        quickest = p->ns < quickest->ns ? p : quickest;
        cheapest = per_image_ns(p) < per_image_ns(cheapest) ? p : cheapest;
    }
    c.for_latency = *quickest;
    c.for_throughput = *cheapest;
    c.costliest = c.smallest;
    for (const curve_point *p = points; p != points + count; p++) {
        if (p->images > c.for_latency.images && p->ns <= quickest->ns * margin(p, quickest))
            c.for_latency = *p;
        if (p->images < c.for_throughput.images && per_image_ns(p) <= per_image_ns(cheapest) * margin(p, cheapest))
            c.for_throughput = *p;
        if (p->images > c.smallest.images && per_image_ns(p) > per_image_ns(&c.costliest) &&
            per_image_ns(p) > per_image_ns(&c.smallest) * margin(p, &c.smallest))
            c.costliest = *p;
    }
    if (c.fitted)
        fit(&c, points, count);
    return c;
}

static char *describe_line(const curve *c)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "A run costs %s ms + %s ms an image, to within %.0f%% at every batch.",
                    format_ms(c->fixed_ns).text, format_ms(c->per_image_ns).text, ceil(100 * c->fit_error));
    if (c->per_image_ns > 0 && c->fixed_ns > c->per_image_ns * c->smallest.images)
        g_string_append_printf(text, " The fixed part is the larger up to a batch of %.0f.",
                               floor(c->fixed_ns / c->per_image_ns));
    return g_string_free(text, FALSE);
}

static char *describe_throughput(const curve *c)
{
    const curve_point *best = &c->for_throughput;
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Best for throughput: batch %d, at %s ms an image, or %.1f images a second.", best->images,
                    format_ms(per_image_ns(best)).text, 1e9 / per_image_ns(best));
    if (best->images == c->smallest.images)
        g_string_append(text, " No larger batch is clearly better.");
    else
        g_string_append_printf(text, " That is %.2fx the rate of batch %d.",
                               per_image_ns(&c->smallest) / per_image_ns(best), c->smallest.images);
    return g_string_free(text, FALSE);
}

static char *describe_loop(const curve *c)
{
    if (c->costliest.images == c->smallest.images)
        return g_strdup_printf("No batch is clearly slower than a loop over batch %d.", c->smallest.images);
    return g_strdup_printf("Batch %d is slower than a loop over batch %d: each image costs %.2fx as much.",
                           c->costliest.images, c->smallest.images,
                           per_image_ns(&c->costliest) / per_image_ns(&c->smallest));
}

GStrv curve_describe(const curve *c)
{
    GPtrArray *lines = g_ptr_array_new();
    if (c->fitted) {
        g_ptr_array_add(lines, describe_line(c));
        g_ptr_array_add(lines, g_strdup_printf("Best for latency: batch %d, at %s ms.", c->for_latency.images,
                                               format_ms(c->for_latency.ns).text));
        g_ptr_array_add(lines, describe_throughput(c));
        g_ptr_array_add(lines, describe_loop(c));
    } else {
        g_ptr_array_add(lines, g_strdup("To fit the costs and find the best batch, give several: --batch 1,2,4,8."));
    }
    g_ptr_array_add(lines, NULL);
    return (GStrv)g_ptr_array_free(lines, FALSE);
}
