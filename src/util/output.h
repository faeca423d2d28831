/* The one rule for every file that is written: it may replace only a file of its own kind that Abreast wrote, and none
 * that this process reads. Open a file only once there is something to write into it. Safe from any thread. */
#ifndef UTIL_OUTPUT_H
#define UTIL_OUTPUT_H

#include "util/failure.h"

#include <stdio.h>

/* Each kind of file carries its mark near its start, where its format has room for a comment. */
#define OUTPUT_MARK(kind) "Abreast wrote this " kind

/* Declares an input, so that nothing replaces it even if Abreast wrote it. */
void output_protect(const char *path);

/* For a process with many runs. When the last has ended, the inputs are forgotten, so that a later one may write them.
 */
void output_begin_run(void);
void output_end_run(void);

/* Whether `path` could be written now. It touches nothing. Empty files, pipes and devices need no mark. */
bool output_check(const char *path, const char *mark, GError **error);

typedef struct {
    const char *name, *path; /* The path may be NULL. */
} named_path;

/* Fails if two of them are one file, or one is standard output's. */
bool output_check_distinct(const named_path *outputs, size_t count, GError **error);

/* Checks `path`, and empties it. */
FILE *output_open(const char *path, const char *mark, GError **error);

/* Closes `file`, and fails if any write to it did. */
bool output_close(FILE *file, const char *path, GError **error);

#endif
