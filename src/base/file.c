#include "base/file.h"

#include "base/numbers.h"

#include <abreast/abreast.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

const char *abr_temporary_folder(size_t bytes)
{
    /* Writing past this limit would raise SIGXFSZ. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes > limit.rlim_cur)
        return NULL;
    /* /tmp comes last, since it often lies in memory. */
    const char *const folders[] = { secure_getenv("TMPDIR"), "/var/tmp", "/tmp" };
    for (size_t i = 0; i < ABR_COUNT(folders); i++) {
        struct statvfs disk;
        if (folders[i] && access(folders[i], W_OK | X_OK) == 0 && statvfs(folders[i], &disk) == 0 &&
            bytes < disk.f_bavail * disk.f_frsize)
            return folders[i];
    }
    return NULL;
}

static bool copy_to_disk(abr_file *file, int original, size_t bytes)
{
    const char *folder = abr_temporary_folder(bytes);
    char path[PATH_MAX];
    if (!folder || snprintf(path, sizeof path, "%s/abreast-XXXXXX", folder) >= (int)sizeof path)
        return false;
    const int copy = mkostemp(path, O_CLOEXEC);
    if (copy < 0)
        return false;
    unlink(path);
    off_t done = 0;
    while ((size_t)done < bytes && TEMP_FAILURE_RETRY(sendfile(copy, original, &done, bytes - done)) > 0)
        continue;
    void *data = (size_t)done == bytes ? mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, copy, 0) : MAP_FAILED;
    close(copy);
    if (data == MAP_FAILED)
        return false;
    file->pages = (abr_pages){ data, bytes };
    return file->mapped = true;
}

static bool fail_changed(abr_error *err)
{
    return abr_fail(err, ABR_IO, "the file changed while it was being loaded");
}

static bool copy_to_memory(abr_file *file, int original, size_t bytes, abr_error *err)
{
    if (bytes > abr_memory_limit())
        return abr_fail(err, ABR_NO_MEMORY, "neither memory nor TMPDIR has room for its %zu MB", bytes >> 20);
    if (!abr_pages_allocate(&file->pages, bytes, false, err))
        return false;
    for (size_t done = 0; done < bytes;) {
        const ssize_t more =
            TEMP_FAILURE_RETRY(pread(original, (char *)file->pages.data + done, bytes - done, (off_t)done));
        if (more <= 0)
            return more ? abr_fail(err, ABR_IO, "%s", strerror(errno)) : fail_changed(err);
        done += more;
    }
    return true;
}

static bool is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

static bool copy_open_file(abr_file *file, int original, size_t most_bytes, abr_error *err)
{
    if (fstat(original, &file->status) != 0)
        return abr_fail(err, ABR_IO, "%s", strerror(errno));
    const mode_t mode = file->status.st_mode;
    const size_t bytes = file->status.st_size;
    if (!S_ISREG(mode))
        return abr_fail(err, ABR_IO, S_ISDIR(mode) ? "is a directory, not a file" : "is not a regular file");
    if (bytes > most_bytes)
        return abr_fail(err, ABR_IO, "the file is larger than the limit of %zu MiB", (most_bytes + 1) >> 20);
    if (bytes && !copy_to_disk(file, original, bytes) && !copy_to_memory(file, original, bytes, err))
        return false;
    struct stat after;
    return (fstat(original, &after) == 0 && is_same(&after, &file->status)) || fail_changed(err);
}

bool abr_file_copy(abr_file *file, const char *path, size_t most_bytes, abr_error *err)
{
    *file = (abr_file){ 0 };
    const int original = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A pipe with no writer would block. */
    if (original < 0)
        return abr_fail(err, ABR_IO, "%s", strerror(errno));
    const bool copied = copy_open_file(file, original, most_bytes, err);
    close(original);
    if (!copied)
        abr_pages_free(&file->pages);
    return copied;
}

bool abr_file_check_unchanged(const abr_file *file, const char *path, abr_error *err)
{
    struct stat now;
    return (stat(path, &now) == 0 && is_same(&now, &file->status)) || fail_changed(err);
}

void abr_file_evict(const abr_file *file, const void *data, size_t bytes)
{
    /* Reading a page maps its neighbours too, as far as a huge page reaches. */
    const abr_pages *pages = &file->pages;
    const uintptr_t start = (uintptr_t)pages->data, at = (uintptr_t)data;
    if (!file->mapped || at >= start + pages->bytes || at + bytes <= start)
        return;
    const int64_t from = (int64_t)(at - start), reach = ABR_HUGE_PAGE_BYTES;
    const int64_t first = abr_max(from / reach - 1, 0) * reach;
    const int64_t end = abr_min(from + (int64_t)bytes, (int64_t)pages->bytes - reach) + reach;
    madvise((char *)pages->data + first, end - first, MADV_DONTNEED);
}
