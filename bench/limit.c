/* Prints this machine's fp32 multiply-add peak and read bandwidth as JSON, on every core of the affinity mask.
 * The benchmark compiles it with -march=native, since it describes the machine that it runs on. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* CHAINS is enough independent sums to hide an FMA's latency on every port, and few enough to stay in registers. */
#if defined(__AVX512F__)
enum { LANES = 16, CHAINS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, CHAINS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, CHAINS = 24 };
#else
enum { LANES = 4, CHAINS = 12 };
#endif

enum { TRIALS = 9, ROUNDS = 20 * 1000 * 1000, READ_CHAINS = 4 };

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));

/* Far past any cache. */
static const size_t memory_bytes = (size_t)1 << 30;

typedef struct {
    pthread_t thread;
    const vec *memory;
    size_t count;
    volatile float opaque; /* Read and written, so that the compiler can neither fold the loops nor drop them. */
} worker;

static void keep(worker *w, const vec *sums, int count)
{
    for (int i = 0; i < count; i++)
        for (int lane = 0; lane < LANES; lane++)
            w->opaque += sums[i][lane];
}

static void *multiply_add(void *argument)
{
    worker *w = argument;
    w->opaque = 0.5f;
    const vec half = (vec){ 0 } + w->opaque;
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++)
        sums[i] = half + (float)i;
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 24
        for (int i = 0; i < CHAINS; i++)
            sums[i] = sums[i] * half + half;
    }
    keep(w, sums, CHAINS);
    return NULL;
}

static void *read_memory(void *argument)
{
    worker *w = argument;
    vec sums[READ_CHAINS] = { { 0 } };
    for (size_t at = 0; at + READ_CHAINS <= w->count; at += READ_CHAINS)
        for (int i = 0; i < READ_CHAINS; i++)
            sums[i] += w->memory[at + i];
    keep(w, sums, READ_CHAINS);
    return NULL;
}

static void fail(const char *what)
{
    fprintf(stderr, "limit: cannot %s\n", what);
    exit(1);
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* The best trial, not the median: noise can only hide a limit, never pass it. */
static double shortest_s(void *(*job)(void *), worker *workers, int cores)
{
    double best = 1e30;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = now_s();
        for (int i = 0; i < cores; i++)
            if (pthread_create(&workers[i].thread, NULL, job, &workers[i]) != 0)
                fail("start a thread");
        for (int i = 0; i < cores; i++)
            pthread_join(workers[i].thread, NULL);
        const double taken = now_s() - start;
        best = taken < best ? taken : best;
    }
    return best;
}

int main(void)
{
    static worker workers[CPU_SETSIZE];
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0)
        fail("read the affinity mask");
    const int cores = CPU_COUNT(&mask);

    vec *memory = aligned_alloc(sizeof(vec), memory_bytes);
    if (!memory)
        fail("allocate memory");
    memset(memory, 0x3f, memory_bytes); /* Untouched pages would all be one shared page of zeros. */
    const size_t count = memory_bytes / sizeof(vec) / (size_t)cores;
    for (int i = 0; i < cores; i++)
        workers[i] = (worker){ .memory = memory + (size_t)i * count, .count = count };

    const double gflops = 2e-9 * LANES * CHAINS * ROUNDS * cores / shortest_s(multiply_add, workers, cores);
    const double gb_per_s = 1e-9 * (double)memory_bytes / shortest_s(read_memory, workers, cores);
    printf("{\"threads\":%d,\"lanes\":%d,\"gflops\":%.1f,\"read_gb_per_s\":%.1f}\n", cores, LANES, gflops, gb_per_s);
    free(memory);
    return 0;
}
