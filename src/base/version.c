#include "base/version.h"

#include "base/numbers.h"

#include <string.h>

enum { MAX_STRUCT_BYTES = 4096 };

const char *abr_version(void)
{
    return ABR_VERSION;
}

bool abr_struct_read(void *ours, size_t size, const void *theirs, const char *type, abr_error *err)
{
    if (theirs) {
        const size_t given = *(const size_t *)theirs;
        if (given <= sizeof given || given > MAX_STRUCT_BYTES)
            return abr_fail(err, ABR_BAD_ARGUMENT, "%s has no struct_size: start from ABR_INIT(%s)", type, type);
        for (size_t i = size; i < given; i++)
            if (((const char *)theirs)[i])
                return abr_fail(err, ABR_UNSUPPORTED, "%s sets a field that Abreast %s lacks", type, ABR_VERSION);
        memcpy(ours, theirs, abr_min(given, size));
    }
    *(size_t *)ours = size;
    return true;
}

void abr_struct_write(void *theirs, const void *ours, size_t size)
{
    const size_t given = *(const size_t *)theirs;
    memcpy(theirs, ours, abr_min(given, size));
    if (given >= sizeof given)
        *(size_t *)theirs = given;
}
