#include "backend/cuda/driver.h"

#include "base/numbers.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { OLDEST_MAJOR = 12, PER_MAJOR = 1000, PER_MINOR = 10 };

abr_cuda_calls abr_cu;

typedef struct {
    const char *name;
    void **pointer;
} symbol;

#define SYMBOL(name, ...) { #name, (void **)&abr_cu.name },
static const symbol driver_symbols[] = { ABR_DRIVER_CALLS(SYMBOL) }, nvrtc_symbols[] = { ABR_NVRTC_CALLS(SYMBOL) };

static bool find_symbols(void *library, const char *title, const symbol *symbols, size_t count, abr_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!(*symbols[i].pointer = dlsym(library, symbols[i].name)))
            return abr_fail(err, ABR_NO_DEVICE, "%s is too old: it lacks %s", title, symbols[i].name);
    return true;
}

static bool load_driver(abr_error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return abr_fail(err, ABR_NO_DEVICE, "CUDA needs NVIDIA's driver: %s", dlerror());
    return find_symbols(library, "NVIDIA's driver", driver_symbols, ABR_COUNT(driver_symbols), err) &&
           ABR_CU(err, cuInit, 0) && ABR_CU(err, cuDriverGetVersion, &abr_cu.driver_version);
}

/* NVRTC opens this by its bare name, and some builds do not look in their own folder. If it is not there, NVRTC may
 * still find it, and otherwise says so. */
static void load_builtins(int major, int minor)
{
    Dl_info nvrtc;
    const char *slash = dladdr(*(void **)&abr_cu.nvrtcVersion, &nvrtc) ? strrchr(nvrtc.dli_fname, '/') : NULL;
    if (!slash)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc.dli_fname), nvrtc.dli_fname,
             major, minor);
    dlopen(path, RTLD_NOW);
}

/* A driver runs the code of its own major version, and of those before it. */
static bool load_nvrtc(abr_error *err)
{
    static const char *const folders[] = { "", "/usr/local/cuda/lib64/" };
    const int newest = abr_cu.driver_version / PER_MAJOR;
    if (newest < OLDEST_MAJOR)
        return abr_fail(err, ABR_NO_DEVICE, "NVIDIA's driver is for CUDA %d, and Abreast needs %d or later", newest,
                        OLDEST_MAJOR);
    void *library = NULL;
    for (size_t i = 0; i < ABR_COUNT(folders); i++)
        for (int major = newest; major >= OLDEST_MAJOR && !library; major--) {
            char path[64];
            snprintf(path, sizeof path, "%slibnvrtc.so.%d", folders[i], major);
            library = dlopen(path, RTLD_NOW);
        }
    if (!library)
        return abr_fail(err, ABR_NO_DEVICE,
                        "CUDA needs NVRTC, of the CUDA toolkit: put the folder of libnvrtc.so.%d in LD_LIBRARY_PATH",
                        newest);
    if (!find_symbols(library, "NVRTC", nvrtc_symbols, ABR_COUNT(nvrtc_symbols), err))
        return false;
    int major = 0, minor = 0;
    abr_cu.nvrtcVersion(&major, &minor);
    abr_cu.nvrtc_version = major * PER_MAJOR + minor * PER_MINOR;
    load_builtins(major, minor);
    return true;
}

bool abr_cuda_load(bool with_nvrtc, abr_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool has_driver, has_nvrtc;
    pthread_mutex_lock(&lock);
    has_driver = has_driver || load_driver(err);
    const bool ready = has_driver && (!with_nvrtc || (has_nvrtc = has_nvrtc || load_nvrtc(err)));
    pthread_mutex_unlock(&lock);
    return ready;
}

bool abr_cuda_check(unsigned result, const char *call, abr_error *err)
{
    if (!result)
        return true;
    if (result == ABR_CUDA_ERROR_OUT_OF_MEMORY)
        return abr_fail(err, ABR_NO_MEMORY, "the CUDA device is out of memory, in %s", call);
    const char *name = NULL;
    abr_cu.cuGetErrorName(result, &name);
    return abr_fail(err, ABR_NO_DEVICE, "the CUDA device failed in %s: %s (%u)", call, name ? name : "unknown error",
                    result);
}
