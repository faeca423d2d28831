/* Shorthand for operators that are formulas over other operators. */
#ifndef ABR_GRAPH_OPERATORS_FORMULAS_H
#define ABR_GRAPH_OPERATORS_FORMULAS_H

#include "graph/operators/operator.h"

/* function(x, number), with the number in x's type. */
abr_value *abr_with_number(abr_graph *g, abr_function function, abr_value *x, double number);

abr_value *abr_clipped(abr_graph *g, abr_value *x, float low, float high);

/* 0, step, 2 * step and so on, as `count` int64s along the first of `rank` axes. */
abr_value *abr_counting(abr_graph *g, int64_t count, int64_t step, int rank);

/* `x` with `count` zeros before it along `axis`, or after it. */
abr_value *abr_with_zeros(abr_graph *g, abr_value *x, int axis, int64_t count, bool after);

/* Along each axis whose bit is set. They keep size 1. */
abr_value *abr_reduced(abr_graph *g, abr_function function, abr_value *x, unsigned axes);

/* Fails the graph unless `x` has from `least` to `most` axes. */
bool abr_needs_rank(const abr_translation *t, const abr_value *x, int least, int most);

/* Entry `part` of the `parts` that an attribute has for an image's vertical (0) or horizontal (1) axis; `least` if it
 * is absent. Fails the graph if that is out of range. */
int64_t abr_axis_attribute(const abr_translation *t, const char *name, int parts, int part, int axis, int64_t least,
                           int64_t most);

#endif
