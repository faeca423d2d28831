/* Which kernels this CPU can run. */
#include "kernels/install.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static abr_kernels tables[4];
static size_t table_count;

static void add(void (*install)(abr_kernels *k))
{
    tables[table_count] = abr_kernels_c;
    if (install)
        install(&tables[table_count]);
    table_count++;
}

static void find_tables(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
            __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw"))
            add(abr_kernels_install_avx512);
        add(abr_kernels_install_avx2);
    }
#elif defined(__aarch64__)
    add(abr_kernels_install_neon);
#endif
    add(abr_kernels_install_portable16);
    add(NULL);
}

const abr_kernels *abr_kernels_available(size_t index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tables);
    return index < table_count ? &tables[index] : NULL;
}

const abr_kernels *abr_kernels_choose(abr_error *err)
{
    const char *wanted = getenv("ABREAST_ISA");
    const abr_kernels *k;
    for (size_t i = 0; (k = abr_kernels_available(i)); i++)
        if (!wanted || !*wanted || strcmp(wanted, k->name) == 0)
            return k;
    abr_error_set(err, ABR_UNSUPPORTED, "ABREAST_ISA names '%s', which this CPU cannot run; its best is '%s'", wanted,
                  tables[0].name);
    return NULL;
}
