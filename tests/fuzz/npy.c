/* Any bytes are a tensor that can be written and read back, or an error. */
#include "fuzz.h"

#include "util/npy.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autofree abr_tensor *tensor = npy_read(as_file("input.npy", data, size), &error);
    if (!tensor) {
        g_assert_nonnull(error);
        g_assert_null(strchr(error->message, '\n'));
        return 0;
    }
    remove("output.npy");
    g_assert_true(npy_write("output.npy", tensor, NULL));
    g_autofree abr_tensor *again = npy_read("output.npy", NULL);
    g_assert_true(again && again->type == tensor->type && again->rank == tensor->rank);
    g_assert_cmpmem(again->data, abr_tensor_bytes(again), tensor->data, abr_tensor_bytes(tensor));
    return 0;
}
