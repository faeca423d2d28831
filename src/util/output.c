#include "util/output.h"

#include "util/files.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKED_BYTES 16384 /* AVI keeps its comments behind 4 KiB of room for an index. */

static GMutex lock;
static GHashTable *inputs; /* Of file_identity(). */
static int runs;

void output_protect(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    char *identity = file_identity(path);
    if (!inputs)
        inputs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (identity)
        g_hash_table_add(inputs, identity);
}

void output_begin_run(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    runs++;
}

void output_end_run(void)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    if (--runs == 0)
        g_clear_pointer(&inputs, g_hash_table_unref);
}

static bool is_input(const char *path)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
    g_autofree char *identity = file_identity(path);
    return inputs && identity && g_hash_table_contains(inputs, identity);
}

static bool is_marked(const char *path, const char *mark)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char start[MARKED_BYTES];
    const size_t bytes = fread(start, 1, sizeof start, file);
    fclose(file);
    return memmem(start, bytes, mark, strlen(mark));
}

static bool fail_to_write(const char *path, int cause, GError **error)
{
    return fail(error, "cannot write %s: %s", path, g_strerror(cause));
}

bool output_check(const char *path, const char *mark, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        const bool absent = errno == ENOENT && *path;
        g_autofree char *folder = absent ? g_path_get_dirname(path) : NULL;
        return (absent && access(folder, W_OK | X_OK) == 0) || fail_to_write(path, errno, error);
    }
    if (S_ISDIR(status.st_mode))
        return fail_to_write(path, EISDIR, error);
    if (is_input(path))
        return fail_usage(error, "will not overwrite %s, which is an input", path);
    if (S_ISBLK(status.st_mode) || (S_ISREG(status.st_mode) && status.st_size > 0 && !is_marked(path, mark)))
        return fail_usage(error, "will not overwrite %s, which is not an earlier output of this kind", path);
    return access(path, W_OK) == 0 || fail_to_write(path, errno, error);
}

FILE *output_open(const char *path, const char *mark, GError **error)
{
    if (!output_check(path, mark, error))
        return NULL;
    FILE *file = fopen(path, "we");
    if (!file)
        fail_to_write(path, errno, error);
    return file;
}

bool output_close(FILE *file, const char *path, GError **error)
{
    const bool written = !ferror(file);
    return (fclose(file) == 0 && written) || fail_to_write(path, errno, error);
}

/* Equal for all names of one file, even before it exists. NULL for what two outputs can share, such as /dev/null. */
static char *identify_output(const char *path)
{
    if (!path)
        return NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? file_identity(path) : NULL;
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autofree char *place = file_identity(folder);
    return g_strjoin("/", place ? place : folder, name, NULL);
}

bool output_check_distinct(const named_path *outputs, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *one = identify_output(outputs[i].path);
        for (size_t k = i + 1; one && k <= count; k++) {
            const named_path next = k < count ? outputs[k] : (named_path){ "standard output", "/dev/stdout" };
            g_autofree char *other = identify_output(next.path);
            if (!g_strcmp0(one, other))
                return fail_usage(error, "%s and %s would both write to %s", outputs[i].name, next.name,
                                  outputs[i].path);
        }
    }
    return true;
}
