/* Another process's device memory, through a CUDA IPC handle. The driver is opened when the first is registered. */
#include "server/regions/memory.h"

#include "server/common/status.h"
#include "server/regions/driver.h"

#include <dlfcn.h>

#define DRIVER "libcuda.so.1"
#define DECLARE(symbol, ...) unsigned (*symbol)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses): a declarator
#define CALL(error, symbol, ...) succeeded(driver.symbol(__VA_ARGS__), #symbol, error)

static struct {
    REGION_DRIVER_CALLS(DECLARE)
} driver;

typedef struct {
    int device;
    struct CUctx_st *context;
    unsigned long long address;
} allocation;

/* Returns why it could not, which lives for ever; or NULL. */
static void *load_driver(G_GNUC_UNUSED void *unused)
{
    void *library = dlopen(DRIVER, RTLD_NOW);
    if (!library)
        return g_strdup(dlerror());
#define FIND(symbol, ...)                           \
    if (!(driver.symbol = dlsym(library, #symbol))) \
        return DRIVER " lacks " #symbol;
    REGION_DRIVER_CALLS(FIND)
    return NULL;
}

static bool succeeded(unsigned result, const char *call, GError **error)
{
    const char *name = NULL;
    if (result)
        driver.cuGetErrorName(result, &name);
    return !result ||
           status_fail(error, STATUS_INTERNAL, "%s failed with %s (%u)", call, name ? name : "an error", result);
}

static void pop_context(void)
{
    struct CUctx_st *popped;
    driver.cuCtxPopCurrent_v2(&popped);
}

static void allocation_close(void *memory)
{
    allocation *opened = memory;
    if (opened->address && CALL(NULL, cuCtxPushCurrent_v2, opened->context)) {
        driver.cuIpcCloseMemHandle(opened->address);
        pop_context();
    }
    if (opened->context)
        driver.cuDevicePrimaryCtxRelease_v2(opened->device);
    g_free(opened);
}

static bool read_handle(const json_t *body, CUipcMemHandle *handle, GError **error)
{
    const char *text = json_string_value(json_object_get(json_object_get(body, "raw_handle"), "b64"));
    gsize bytes = 0;
    g_autofree guchar *raw = text ? g_base64_decode(text, &bytes) : NULL;
    if (!raw || bytes != sizeof *handle)
        return status_fail(error, STATUS_INVALID, "'raw_handle' must hold a CUDA IPC handle of %zu bytes",
                           sizeof *handle);
    memcpy(handle, raw, sizeof *handle);
    return true;
}

static bool map(allocation *opened, int ordinal, const CUipcMemHandle *handle, uint64_t bytes, GError **error)
{
    if (!CALL(error, cuInit, 0) || !CALL(error, cuDeviceGet, &opened->device, ordinal) ||
        !CALL(error, cuDevicePrimaryCtxRetain, &opened->context, opened->device) ||
        !CALL(error, cuCtxPushCurrent_v2, opened->context))
        return false;
    unsigned long long base = 0;
    size_t size = 0;
    const bool mapped =
        CALL(error, cuIpcOpenMemHandle_v2, &opened->address, *handle, REGION_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) &&
        CALL(error, cuMemGetAddressRange_v2, &base, &size, opened->address);
    pop_context();
    size -= opened->address - base;
    return mapped && (bytes <= size ||
                      status_fail(error, STATUS_INVALID, "'byte_size' is past the allocation's %zu bytes", size));
}

static void *allocation_open(const json_t *body, uint64_t bytes, json_t *status, GError **error)
{
    static GOnce loading = G_ONCE_INIT;
    CUipcMemHandle handle = { 0 };
    uint64_t ordinal;
    if (!read_handle(body, &handle, error) || !memory_number(body, "device_id", &ordinal, error))
        return NULL;
    const char *problem = g_once(&loading, load_driver, NULL);
    if (problem) {
        status_fail(error, STATUS_UNSUPPORTED, "CUDA shared memory needs NVIDIA's driver: %s", problem);
        return NULL;
    }
    allocation *opened = g_new0(allocation, 1);
    if (!map(opened, (int)MIN(ordinal, INT_MAX), &handle, bytes, error)) {
        if (error && *error)
            (*error)->code = STATUS_INVALID; /* The device and the handle are the client's. */
        allocation_close(opened);
        return NULL;
    }
    json_object_set_new(status, "device_id", json_integer((json_int_t)ordinal));
    return opened;
}

static bool allocation_copy(void *memory, uint64_t offset, void *host, size_t bytes, bool writing, GError **error)
{
    const allocation *opened = memory;
    if (!CALL(error, cuCtxPushCurrent_v2, opened->context))
        return false;
    /* An upload from pageable memory returns once it is staged, which may be before the client could read it. */
    const bool copied = writing ? CALL(error, cuMemcpyHtoD_v2, opened->address + offset, host, bytes) &&
                                      CALL(error, cuStreamSynchronize, NULL)
                                : CALL(error, cuMemcpyDtoH_v2, host, opened->address + offset, bytes);
    pop_context();
    return copied;
}

const memory_kind cuda_memory = { allocation_open, allocation_close, allocation_copy };
