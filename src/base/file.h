/* Private copies of users' files, so that no later change to a file can reach what was read from it. */
#ifndef ABR_BASE_FILE_H
#define ABR_BASE_FILE_H

#include "base/pages.h"

#include <sys/stat.h>

/* All zero is empty. */
typedef struct {
    abr_pages pages;    /* Read-only. No pages for an empty file. */
    bool mapped;        /* The pages are a temporary file's, and so need not stay in memory. */
    struct stat status; /* Of the original. */
} abr_file;

/* Copies a regular file to one with no name, and maps that. Where no temporary folder has room, the copy lies in
 * memory. It fails if the original changes meanwhile. No message here names the file. */
bool abr_file_copy(abr_file *file, const char *path, size_t most_bytes, abr_error *err);

/* Fails unless `path` still names what was copied. */
bool abr_file_check_unchanged(const abr_file *file, const char *path, abr_error *err);

/* Takes what lies in and around these bytes out of the resident set, if it can be read again when next touched. */
void abr_file_evict(const abr_file *file, const void *data, size_t bytes);

/* A temporary folder that can be written to and has room for that many bytes, or NULL. */
const char *abr_temporary_folder(size_t bytes);

#endif
