/* A file in the Trace Event Format's array form, which opens even if it is cut short. One thread at a time. */
#ifndef REPORT_MONITOR_TRACE_FILE_H
#define REPORT_MONITOR_TRACE_FILE_H

#include "pipeline/options.h"
#include "util/output.h"
#include "util/values.h"

#define TRACE_MARK OUTPUT_MARK("trace")
#define TRACE_MOST_ROWS 64

typedef struct trace_file trace_file;

/* A named track of the timeline. The format lets slices on one thread nest but not overlap, so each slice goes into the
 * first row that is free, and a row is a thread. Start from zeroed memory, with the first four fields set. */
typedef struct {
    int process, first_thread; /* The track takes TRACE_MOST_ROWS thread numbers. */
    char name[16];
    bool disjoint; /* Its slices never overlap, so they may come in any order and still share one row. */
    int row_count;
    int64_t row_end_ns[TRACE_MOST_ROWS];
} trace_track;

/* The caller owns the result. Borrows `opts`. Times are written as counted from `origin_ns`. */
trace_file *trace_file_open(const options *opts, int64_t origin_ns, GError **error);
void trace_file_close(trace_file *file);

/* False once any write has failed. The first failure is reported, and nothing is written after it. */
bool trace_file_flush(trace_file *file);

void trace_file_name_process(trace_file *file, int process, const char *name);

/* Adjoining slices in one row: slice i is names[i], from edges_ns[i] to edges_ns[i + 1]. Takes `details`. */
void trace_file_add_slices(trace_file *file, trace_track *track, int count, const char *const *names,
                           const int64_t *edges_ns, json_t *details);

/* Takes `details`. */
void trace_file_add_instant(trace_file *file, trace_track *track, const char *name, int64_t at_ns, json_t *details);

#endif
