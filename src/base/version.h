/* Structs that callers built against another release's headers. */
#ifndef ABR_BASE_VERSION_H
#define ABR_BASE_VERSION_H

#include "base/error.h"

/* Copies the caller's struct, which starts with its size, over ours: fields that it lacks keep their value, and a NULL
 * struct lacks them all. Refuses a struct whose size is not set, or that sets a field which this release lacks. */
bool abr_struct_read(void *ours, size_t size, const void *theirs, const char *type, abr_error *err);
#define ABR_READ(type, ours, theirs, err) abr_struct_read(ours, sizeof(type), theirs, #type, err)

/* Copies as much of our struct as the caller's has room for, leaving its size as it is. */
void abr_struct_write(void *theirs, const void *ours, size_t size);

#endif
