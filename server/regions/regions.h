/* Shared memory that clients register, of the system or of CUDA. Only reading and writing may leave the loop's thread.
 * A region is copied from and to, never mapped: its owner can shrink it at any time, and a mapping would then fault. */
#ifndef SERVER_REGIONS_REGIONS_H
#define SERVER_REGIONS_REGIONS_H

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct regions regions;
typedef struct region_range region_range;

/* The caller owns the result. Unless `allowed`, registering and using a region are refused as unsupported. */
regions *regions_create(bool allowed);
void regions_destroy(regions *all); /* Ranges may outlive it. */

/* `body` is that of the HTTP route: {key, offset, byte_size} or {raw_handle: {b64}, device_id, byte_size}.
 * The first CUDA region starts the driver, which can take a second. */
bool regions_register(regions *all, bool cuda, const char *name, const json_t *body, GError **error);

/* A NULL or empty name means all of that kind. A region in use is released with its last range. */
void regions_unregister(regions *all, bool cuda, const char *name);

/* The caller owns the result, the array of the HTTP route. A NULL or empty name means all of that kind. */
json_t *regions_status(regions *all, bool cuda, const char *name, GError **error);

/* The caller owns the result: `bytes` at `offset` of a region of either kind. */
region_range *regions_find(regions *all, const char *name, uint64_t offset, uint64_t bytes, GError **error);
void region_range_free(region_range *range); /* Accepts NULL. */

/* Copy the range's first `bytes`. It is an error if the range is shorter, or the memory has shrunk. */
bool region_read(const region_range *range, void *to, size_t bytes, GError **error);
bool region_write(const region_range *range, const void *from, size_t bytes, GError **error);

#endif
