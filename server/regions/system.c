/* POSIX shared memory, through its descriptor. */
#include "server/regions/memory.h"

#include "server/common/status.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int file;
    uint64_t offset;
} segment;

static bool check_reach(int file, uint64_t end, GError **error)
{
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return status_fail(error, STATUS_INVALID, "its key does not name shared memory");
    return end <= (uint64_t)facts.st_size ||
           status_fail(error, STATUS_INVALID,
                       "the range ends at byte %" G_GUINT64_FORMAT ", but the memory has only %jd", end,
                       (intmax_t)facts.st_size);
}

static void *segment_open(const json_t *body, uint64_t bytes, json_t *status, GError **error)
{
    const json_t *named = json_object_get(body, "key");
    const char *key = json_string_value(named);
    segment opened;
    if (!memory_number(body, "offset", &opened.offset, error))
        return NULL;
    if (!key || strlen(key) != json_string_length(named) || strchr(key + strspn(key, "/"), '/')) {
        status_fail(error, STATUS_INVALID, "'key' must be a name for shm_open, such as \"/input\"");
        return NULL;
    }
    opened.file = shm_open(key, O_RDWR | O_NONBLOCK, 0);
    if (opened.file < 0) {
        status_fail(error, STATUS_INVALID, "Unable to open shared memory region: '%s': %s", key, g_strerror(errno));
        return NULL;
    }
    if (!check_reach(opened.file, opened.offset + bytes, error)) { /* Both are below 2^63. */
        close(opened.file);
        return NULL;
    }
    json_object_update_new(status, json_pack("{ss sI}", "key", key, "offset", (json_int_t)opened.offset));
    return g_memdup2(&opened, sizeof opened);
}

static void segment_close(void *memory)
{
    close(((segment *)memory)->file);
    g_free(memory);
}

static bool segment_copy(void *memory, uint64_t offset, void *host, size_t bytes, bool writing, GError **error)
{
    const segment *opened = memory;
    offset += opened->offset;
    if (!check_reach(opened->file, offset + bytes, error)) /* Or a write would make it grow again. */
        return false;
    for (size_t done = 0; done < bytes;) {
        char *part = (char *)host + done;
        const off_t at = (off_t)(offset + done);
        const ssize_t count =
            writing ? pwrite(opened->file, part, bytes - done, at) : pread(opened->file, part, bytes - done, at);
        if (count == 0)
            return status_fail(error, STATUS_INVALID, "the memory shrank while it was read");
        if (count < 0 && errno != EINTR)
            return status_fail(error, STATUS_INTERNAL, "%s", g_strerror(errno));
        done += MAX(count, 0);
    }
    return true;
}

const memory_kind system_memory = { segment_open, segment_close, segment_copy };
