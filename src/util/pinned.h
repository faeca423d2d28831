/* Memory that a GPU uploads from at full speed, up to --pin-limit for the whole process. Safe from any thread. */
#ifndef UTIL_PINNED_H
#define UTIL_PINNED_H

#include <abreast/abreast.h>
#include <glib.h>

typedef struct {
    void *data;
    size_t bytes;
    abr_pin *pin;
    abr_frame lent;
} pinned;

/* Borrows `model` until the next call, which may give NULL. `limit_mb` is negative for the default. */
void pinning_serve(abr_model *model, int limit_mb);
void pinning_release(const abr_model *model); /* Before it is destroyed. Nothing, unless it is the one served. */
bool pinning_is_on(void);

/* New memory, and the caller's own. The caller owns the result, and frees it before its own memory. NULL is no error:
 * there is no GPU or no room, or the driver refuses, and ordinary memory will do. */
pinned *pinned_allocate(size_t bytes);
pinned *pinned_adopt(const void *data, size_t bytes);
void pinned_free(void *block); /* Accepts NULL. */

/* A frame lent by that model, whose first plane is so many bytes in one piece. No limit counts it. */
bool pinned_lend(abr_model *model, size_t bytes, abr_frame *lent);

#endif
