/* A client's device memory, through a CUDA IPC handle. */
#include "server/regions/memory.h"

#include "server/common/status.h"

#include <abreast/cuda_ipc.h>

static void allocation_close(void *memory)
{
    abr_cuda_ipc_close(memory);
}

static void *allocation_open(const json_t *body, uint64_t bytes, json_t *status, GError **error)
{
    const char *text = json_string_value(json_object_get(json_object_get(body, "raw_handle"), "b64"));
    gsize size = 0;
    g_autofree guchar *handle = text ? g_base64_decode(text, &size) : NULL;
    if (size != ABR_CUDA_IPC_HANDLE_BYTES) {
        status_fail(error, STATUS_INVALID, "'raw_handle' must hold a CUDA IPC handle of %d bytes",
                    ABR_CUDA_IPC_HANDLE_BYTES);
        return NULL;
    }
    uint64_t device;
    if (!memory_number(body, "device_id", &device, error))
        return NULL;
    abr_error err;
    abr_cuda_ipc *ipc = abr_cuda_ipc_open((int)MIN(device, INT_MAX), handle, &size, &err);
    if (ipc && bytes <= size) {
        json_object_set_new(status, "device_id", json_integer((json_int_t)device));
        return ipc;
    }
    if (ipc)
        status_fail(error, STATUS_INVALID, "'byte_size' is past the allocation's %zu bytes", size);
    else
        status_fail(error, err.code == ABR_NO_DEVICE ? STATUS_UNSUPPORTED : STATUS_INVALID, "%s", err.message);
    abr_cuda_ipc_close(ipc);
    return NULL;
}

static bool allocation_copy(void *memory, uint64_t offset, void *host, size_t bytes, bool writing, GError **error)
{
    abr_error err;
    return abr_cuda_ipc_copy(memory, offset, host, bytes, writing, &err) ||
           status_fail(error, STATUS_INTERNAL, "%s", err.message);
}

const memory_kind cuda_memory = { allocation_open, allocation_close, allocation_copy };
