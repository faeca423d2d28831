#include "server/regions/memory.h"

#include "server/common/limits.h"
#include "server/common/status.h"

#define MAX_REGIONS 512 /* Each of the system's holds a descriptor. */

static const memory_kind *const kinds[] = { [REGION_SYSTEM] = &system_memory, [REGION_CUDA] = &cuda_memory };

typedef struct {
    region_kind kind;
    char *name;
    uint64_t bytes;
    void *memory;
    json_t *status;
} region;

struct regions {
    bool allowed;
    GMutex lock;
    GHashTable *by_name;
};

struct region_range {
    region *whole;
    uint64_t offset, bytes;
};

static void clear(void *data)
{
    region *gone = data;
    if (gone->memory)
        kinds[gone->kind]->close(gone->memory);
    json_decref(gone->status);
    g_free(gone->name);
}

static void release(void *held)
{
    g_atomic_rc_box_release_full(held, clear);
}

regions *regions_create(bool allowed)
{
    regions *all = g_new0(regions, 1);
    all->allowed = allowed;
    g_mutex_init(&all->lock);
    all->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, release);
    return all;
}

void regions_destroy(regions *all)
{
    if (!all)
        return;
    g_hash_table_unref(all->by_name);
    g_mutex_clear(&all->lock);
    g_free(all);
}

bool memory_number(const json_t *body, const char *key, uint64_t *number, GError **error)
{
    const json_t *value = json_object_get(body, key);
    *number = (uint64_t)json_integer_value(value);
    return !value || (json_is_integer(value) && json_integer_value(value) >= 0) ||
           status_fail(error, STATUS_INVALID, "'%s' must be an integer from 0 to 2^63 - 1", key);
}

static bool check_allowed(const regions *all, GError **error)
{
    return all->allowed || status_fail(error, STATUS_UNSUPPORTED,
                                       "shared memory is off: start the server with --allow-client-shm=true");
}

static bool check_room(regions *all, const char *name, GError **error)
{
    if (g_hash_table_contains(all->by_name, name))
        return status_fail(error, STATUS_EXISTS, "shared memory region '%s' already in manager", name);
    return g_hash_table_size(all->by_name) < MAX_REGIONS ||
           status_fail(error, STATUS_OVERLOADED, "%d shared memory regions are registered, which is the limit",
                       MAX_REGIONS);
}

static bool add(regions *all, region *fresh, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all->lock);
    return check_room(all, fresh->name, error) &&
           g_hash_table_insert(all->by_name, fresh->name, g_atomic_rc_box_acquire(fresh));
}

bool regions_register(regions *all, region_kind kind, const char *name, const json_t *body, GError **error)
{
    uint64_t bytes;
    if (!check_allowed(all, error) || !memory_number(body, "byte_size", &bytes, error))
        return false;
    if (!name || !*name || strlen(name) > LIMIT_NAME_BYTES || !g_utf8_validate(name, -1, NULL))
        return status_fail(error, STATUS_INVALID, "a region's name must be 1 to %d bytes of UTF-8", LIMIT_NAME_BYTES);
    if (!bytes)
        return status_fail(error, STATUS_INVALID, "shared memory region '%s' needs a 'byte_size' above 0", name);
    region *fresh = g_atomic_rc_box_new0(region);
    *fresh = (region){ .kind = kind,
                       .name = g_strdup(name),
                       .bytes = bytes,
                       .status = json_pack("{ss sI}", "name", name, "byte_size", (json_int_t)bytes) };
    fresh->memory = kinds[kind]->open(body, bytes, fresh->status, error);
    if (!fresh->memory)
        g_prefix_error(error, "shared memory region '%s': ", name);
    const bool added = fresh->memory && add(all, fresh, error);
    release(fresh);
    return added;
}

static bool is_meant(const region *candidate, region_kind kind, const char *name)
{
    return candidate->kind == kind && (!name || !*name || g_str_equal(candidate->name, name));
}

bool regions_unregister(regions *all, region_kind kind, const char *name, G_GNUC_UNUSED GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all->lock);
    GHashTableIter each;
    void *candidate;
    for (g_hash_table_iter_init(&each, all->by_name); g_hash_table_iter_next(&each, NULL, &candidate);)
        if (is_meant(candidate, kind, name))
            g_hash_table_iter_remove(&each);
    return true;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const region *)a)->name, ((const region *)b)->name);
}

json_t *regions_status(regions *all, region_kind kind, const char *name, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all->lock);
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(all->by_name), by_name);
    json_auto_t *list = json_array();
    for (const GList *each = sorted; each; each = each->next)
        if (is_meant(each->data, kind, name))
            json_array_append_new(list, json_deep_copy(((const region *)each->data)->status));
    if (name && *name && !json_array_size(list)) {
        status_fail(error, STATUS_NOT_FOUND, "Unable to find %s shared memory region: '%s'",
                    kind == REGION_CUDA ? "cuda" : "system", name);
        return NULL;
    }
    return json_incref(list);
}

region_range *regions_find(regions *all, const char *name, uint64_t offset, uint64_t bytes, GError **error)
{
    if (!check_allowed(all, error))
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all->lock);
    region *whole = g_hash_table_lookup(all->by_name, name);
    if (!whole)
        status_fail(error, STATUS_NOT_FOUND, "Unable to find shared memory region: '%s'", name);
    else if (offset > whole->bytes || bytes > whole->bytes - offset)
        status_fail(error, STATUS_INVALID,
                    "Invalid offset + byte size for shared memory region: '%s', which has %" G_GUINT64_FORMAT " bytes",
                    name, whole->bytes);
    else
        return g_memdup2(&(region_range){ g_atomic_rc_box_acquire(whole), offset, bytes }, sizeof(region_range));
    return NULL;
}

void region_range_free(region_range *range)
{
    if (range)
        release(range->whole);
    g_free(range);
}

static bool copy(const region_range *range, void *host, size_t bytes, bool writing, GError **error)
{
    const region *whole = range->whole;
    if (bytes > range->bytes)
        return status_fail(error, STATUS_INVALID,
                           "shared memory size specified with the request (%" G_GUINT64_FORMAT
                           " bytes of region '%s') should be at least %zu bytes",
                           range->bytes, whole->name, bytes);
    if (!bytes || kinds[whole->kind]->copy(whole->memory, range->offset, host, bytes, writing, error))
        return true;
    g_prefix_error(error, "shared memory region '%s': ", whole->name);
    return false;
}

bool region_read(const region_range *range, void *to, size_t bytes, GError **error)
{
    return copy(range, to, bytes, false, error);
}

bool region_write(const region_range *range, const void *from, size_t bytes, GError **error)
{
    return copy(range, (void *)from, bytes, true, error);
}
