/* The scalar functions behind unary, binary and reducing nodes. Those of one number ignore `b`. */
#ifndef ABR_GRAPH_FUNCTIONS_H
#define ABR_GRAPH_FUNCTIONS_H

#include "graph/graph.h"

double abr_function_real(abr_function function, double a, double b);

/* Wraps on overflow. False for a division by zero. */
bool abr_function_integer(abr_function function, int64_t a, int64_t b, int64_t *result);

static inline bool abr_function_gives_bool(abr_function function)
{
    return function >= ABR_FN_EQUAL && function <= ABR_FN_NOT;
}

#endif
