#include "agreement.h"

#include <math.h>

#define SCORE_MARGIN 0.15
#define LEAST_IOU 0.5

double agreement_sure_score(double confidence)
{
    /* The whole margin would put a high threshold beyond every score. */
    return confidence + fmin(SCORE_MARGIN, (1 - confidence) / 2);
}

static double area(double width, double height)
{
    return fmax(width, 0) * fmax(height, 0);
}

static bool boxes_match(const float a[4], const float b[4])
{
    const double both = area(fminf(a[2], b[2]) - fmaxf(a[0], b[0]), fminf(a[3], b[3]) - fmaxf(a[1], b[1]));
    const double either = area(a[2] - a[0], a[3] - a[1]) + area(b[2] - b[0], b[3] - b[1]) - both;
    return both >= LEAST_IOU * either;
}

static bool has_match(const abr_result *result, const abr_object *wanted)
{
    const abr_object *object;
    for (size_t i = 0; (object = abr_result_object(result, i)); i++)
        if (object->class_id == wanted->class_id && boxes_match(object->box, wanted->box))
            return true;
    return false;
}

static void count_matches(match_count *count, const abr_result *side, const abr_result *other, float sure_score)
{
    const abr_object *object;
    for (size_t i = 0; (object = abr_result_object(side, i)) && object->score >= sure_score; i++) {
        count->sure++;
        count->matched += has_match(other, object);
    }
}

void agreement_add(agreement *sum, const abr_result *incremental, const abr_result *dense, double confidence)
{
    const float sure_score = (float)agreement_sure_score(confidence);
    count_matches(&sum->recall, dense, incremental, sure_score);
    count_matches(&sum->precision, incremental, dense, sure_score);
}

double agreement_share(const match_count *count)
{
    return count->sure ? (double)count->matched / count->sure : NAN;
}
