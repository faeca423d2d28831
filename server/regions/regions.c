#include "server/regions/regions.h"

#include "server/common/limits.h"
#include "server/common/status.h"
#include "server/regions/memory.h"

#define MAX_REGIONS 512 /* Each of the system's holds a descriptor. */

typedef struct {
    const memory_kind *kind;
    char *name;
    uint64_t bytes;
    void *memory;
    json_t *status;
} region;

struct regions {
    bool allowed;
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
        gone->kind->close(gone->memory);
    json_decref(gone->status);
    g_free(gone->name);
}

static void release(void *held)
{
    g_rc_box_release_full(held, clear);
}

regions *regions_create(bool allowed)
{
    regions *all = g_new0(regions, 1);
    all->allowed = allowed;
    all->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, release);
    return all;
}

void regions_destroy(regions *all)
{
    g_hash_table_unref(all->by_name);
    g_free(all);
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

bool regions_register(regions *all, bool cuda, const char *name, const json_t *body, GError **error)
{
    uint64_t bytes;
    if (!body)
        return status_fail(error, STATUS_INVALID, "the body must describe the region");
    if (!check_allowed(all, error) || !memory_number(body, "byte_size", &bytes, error))
        return false;
    if (!name || !*name || strlen(name) > LIMIT_NAME_BYTES || !g_utf8_validate(name, -1, NULL))
        return status_fail(error, STATUS_INVALID, "a region's name must be 1 to %d bytes of UTF-8", LIMIT_NAME_BYTES);
    if (!bytes)
        return status_fail(error, STATUS_INVALID, "shared memory region '%s' needs a 'byte_size' above 0", name);
    region *fresh = g_rc_box_new0(region);
    *fresh = (region){ .kind = cuda ? &cuda_memory : &system_memory,
                       .name = g_strdup(name),
                       .bytes = bytes,
                       .status = json_pack("{ss sI}", "name", name, "byte_size", (json_int_t)bytes) };
    fresh->memory = fresh->kind->open(body, bytes, fresh->status, error);
    if (!fresh->memory)
        g_prefix_error(error, "shared memory region '%s': ", name);
    const bool added = fresh->memory && check_room(all, name, error);
    if (added)
        g_hash_table_insert(all->by_name, fresh->name, fresh);
    else
        release(fresh);
    return added;
}

static bool is_meant(const region *candidate, bool cuda, const char *name)
{
    return (candidate->kind == &cuda_memory) == cuda && (!name || !*name || g_str_equal(candidate->name, name));
}

void regions_unregister(regions *all, bool cuda, const char *name)
{
    GHashTableIter each;
    void *candidate;
    for (g_hash_table_iter_init(&each, all->by_name); g_hash_table_iter_next(&each, NULL, &candidate);)
        if (is_meant(candidate, cuda, name))
            g_hash_table_iter_remove(&each);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const region *)a)->name, ((const region *)b)->name);
}

json_t *regions_status(regions *all, bool cuda, const char *name, GError **error)
{
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(all->by_name), by_name);
    json_auto_t *list = json_array();
    for (const GList *each = sorted; each; each = each->next)
        if (is_meant(each->data, cuda, name))
            json_array_append_new(list, json_deep_copy(((const region *)each->data)->status));
    if (name && *name && !json_array_size(list)) {
        status_fail(error, STATUS_NOT_FOUND, "Unable to find %s shared memory region: '%s'", cuda ? "cuda" : "system",
                    name);
        return NULL;
    }
    return json_incref(list);
}

region_range *regions_find(regions *all, const char *name, uint64_t offset, uint64_t bytes, GError **error)
{
    if (!check_allowed(all, error))
        return NULL;
    region *whole = g_hash_table_lookup(all->by_name, name);
    if (!whole)
        status_fail(error, STATUS_NOT_FOUND, "Unable to find shared memory region: '%s'", name);
    else if (offset > whole->bytes || bytes > whole->bytes - offset)
        status_fail(error, STATUS_INVALID,
                    "Invalid offset + byte size for shared memory region: '%s', which has %" G_GUINT64_FORMAT " bytes",
                    name, whole->bytes);
    else
        return g_memdup2(&(region_range){ g_rc_box_acquire(whole), offset, bytes }, sizeof(region_range));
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
    if (!bytes || whole->kind->copy(whole->memory, range->offset, host, bytes, writing, error))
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
