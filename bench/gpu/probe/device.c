/* Asks the driver itself, so that the library is not its own yardstick. */
#include "probe.h"

#include "backend/cuda/api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { UPLOADS = 30 };

#define POINTER(name, ...) unsigned (*name)(__VA_ARGS__);
#define FIND(name, ...) require((*(void **)&cu.name = dlsym(driver, #name)), "NVIDIA's driver lacks " #name);
#define CALL(name, ...) require(!cu.name(__VA_ARGS__), "NVIDIA's driver failed in " #name)

static struct {
    ABR_DRIVER_CALLS(POINTER)
} cu;

static void print_uploads(size_t bytes)
{
    void *host;
    cu_address address;
    cu_stream stream;
    cu_event start, end;
    CALL(cuMemHostAlloc, &host, bytes, 0);
    CALL(cuMemAlloc_v2, &address, bytes);
    CALL(cuStreamCreate, &stream, ABR_CU_STREAM_NON_BLOCKING);
    CALL(cuEventCreate, &start, 0);
    CALL(cuEventCreate, &end, 0);
    for (int i = 0; i < UPLOADS; i++) {
        float ms;
        memset(host, i, bytes);
        CALL(cuEventRecordWithFlags, start, stream, 0);
        CALL(cuMemcpyHtoDAsync_v2, address, host, bytes, stream);
        CALL(cuEventRecordWithFlags, end, stream, 0);
        CALL(cuEventSynchronize, end);
        CALL(cuEventElapsedTime, &ms, start, end);
        printf("%s%g", i ? "," : "", ms);
    }
    CALL(cuEventDestroy_v2, start);
    CALL(cuEventDestroy_v2, end);
    CALL(cuStreamDestroy_v2, stream);
    CALL(cuMemFree_v2, address);
    CALL(cuMemFreeHost, host);
}

void probe_device(size_t bytes)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    require(driver, driver ? "" : dlerror());
    ABR_DRIVER_CALLS(FIND)
    int device, version;
    char name[256];
    cu_context context;
    CALL(cuInit, 0);
    CALL(cuDriverGetVersion, &version);
    CALL(cuDeviceGet, &device, 0);
    CALL(cuDeviceGetName, name, sizeof name, device);
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxPushCurrent_v2, context);
    printf("{\"name\":\"%s\",\"driver\":%d,\"upload_ms\":[", name, version);
    print_uploads(bytes);
    printf("]}\n");
    CALL(cuCtxPopCurrent_v2, &context);
    CALL(cuDevicePrimaryCtxRelease_v2, device);
}
