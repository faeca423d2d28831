/* The assignment problem, by shortest augmenting paths. */
#ifndef PIPELINE_ASSIGNMENT_H
#define PIPELINE_ASSIGNMENT_H

/* Pairs rows with columns, each at most once, for the greatest sum of `gains`, which are finite and lie row by row.
 * Only a positive gain makes a pair: `column_of` is -1 for a row without one. Takes O(rows^2 (rows + columns)). */
void assignment_solve(const float *gains, int rows, int columns, int *column_of);

#endif
