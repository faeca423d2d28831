/* How well the objects of incremental runs agree with those of dense runs. Start from zeroed memory. */
#ifndef SITE_AGREEMENT_H
#define SITE_AGREEMENT_H

#include <abreast/abreast.h>

/* One side's sure objects, and how many of them the other side has too. */
typedef struct {
    int64_t sure, matched;
} match_count;

typedef struct {
    match_count recall, precision;
} agreement;

/* The score from which an object is sure: far enough above `confidence` that a small error does not lose it. */
double agreement_sure_score(double confidence);

/* Both results are of one frame, and hold the objects that score above `confidence`. */
void agreement_add(agreement *sum, const abr_result *incremental, const abr_result *dense, double confidence);

/* NaN if no object was sure. */
double agreement_share(const match_count *count);

#endif
