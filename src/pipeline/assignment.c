#include "pipeline/assignment.h"

#include <glib.h>
#include <math.h>
#include <stdbool.h>

typedef struct {
    double potential, distance;
    int row;      /* -1 while it is free. */
    int previous; /* The column before it on the path; -1 at the start. */
    bool reached;
} column;

/* Columns past the given ones gain nothing, so that every row can have one. */
typedef struct {
    const float *gains;
    int given, count;
    column *columns;
    double *row_potentials;
} problem;

/* Returns the nearest column that has not been reached, given the paths through `row`, which lies behind `from`. */
static int relax(problem *p, int row, int from)
{
    int nearest = -1;
    for (int j = 0; j < p->count; j++) {
        column *c = &p->columns[j];
        if (c->reached)
            continue;
        const double gain = j < p->given ? MAX(p->gains[(size_t)row * p->given + j], 0) : 0;
        const double distance = -gain - p->row_potentials[row] - c->potential;
        if (distance < c->distance) {
            c->distance = distance;
            c->previous = from;
        }
        /* Most gains are 0, and a free column among equals ends the search at once. */
        if (nearest < 0 || c->distance < p->columns[nearest].distance ||
            (c->distance == p->columns[nearest].distance && c->row < 0))
            nearest = j;
    }
    return nearest;
}

static void shift_potentials(problem *p, int new_row, double step)
{
    p->row_potentials[new_row] += step;
    for (column *c = p->columns; c != p->columns + p->count; c++) {
        if (c->reached) {
            p->row_potentials[c->row] += step;
            c->potential -= step;
        } else {
            c->distance -= step;
        }
    }
}

static void add_row(problem *p, int new_row)
{
    for (int j = 0; j < p->count; j++) {
        p->columns[j].distance = INFINITY;
        p->columns[j].reached = false;
    }
    int end = -1;
    for (int row = new_row; row >= 0; row = p->columns[end].row) {
        end = relax(p, row, end);
        shift_potentials(p, new_row, p->columns[end].distance);
        p->columns[end].reached = true;
    }
    for (int j = end; j >= 0; j = p->columns[j].previous)
        p->columns[j].row = p->columns[j].previous < 0 ? new_row : p->columns[p->columns[j].previous].row;
}

void assignment_solve(const float *gains, int rows, int columns, int *column_of)
{
    const int count = MAX(rows, columns);
    column *all = g_new0(column, count);
    double *row_potentials = g_new0(double, rows);
    problem p = { gains, columns, count, all, row_potentials };
    for (int j = 0; j < count; j++)
        all[j].row = -1;
    for (int row = 0; row < rows; row++) {
        column_of[row] = -1;
        add_row(&p, row);
    }
    for (int j = 0; j < columns; j++)
        if (all[j].row >= 0 && gains[(size_t)all[j].row * columns + j] > 0)
            column_of[all[j].row] = j;
    g_free(all);
    g_free(row_potentials);
}
