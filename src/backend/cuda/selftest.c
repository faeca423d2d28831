/* The self-test at load. */
#include "backend/cuda/run.h"

#include <math.h>

enum { DEPTH = 8, CHANNELS = 24, SIDE = 7, WINDOW = 3, PAD = 1 };
enum { OUTPUTS = CHANNELS * SIDE * SIDE };

/* The self-test's inputs are all eighths, which halves hold exactly. */
typedef struct {
    float x[DEPTH * SIDE * SIDE], weights[CHANNELS * DEPTH * WINDOW * WINDOW], bias[CHANNELS];
} problem;

static void fill(float *values, size_t bytes, uint32_t seed)
{
    for (size_t i = 0; i < bytes / sizeof *values; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (float)((int)(seed >> 29) - 4) / 8;
    }
}

static double expected(const problem *p, int index)
{
    const int channel = index / (SIDE * SIDE), y = index / SIDE % SIDE, x = index % SIDE;
    double sum = p->bias[channel];
    for (int k = 0; k < DEPTH * WINDOW * WINDOW; k++) {
        const int row = y + k / WINDOW % WINDOW - PAD, column = x + k % WINDOW - PAD;
        if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
            sum += p->weights[channel * DEPTH * WINDOW * WINDOW + k] *
                   p->x[(k / (WINDOW * WINDOW) * SIDE + row) * SIDE + column];
    }
    return sum / (1 + exp(-sum));
}

static bool compare(abr_cuda_plan *plan, const problem *p, abr_error *err)
{
    const abr_gpu *gpu = plan->base.program->gpu;
    float *got = gpu->pinned.take(gpu->pinned.context, OUTPUTS * sizeof *got, err);
    if (!got)
        return false;
    abr_sample sample = { .inputs = (const void *[]){ p->x }, .outputs = (void *[]){ got } };
    abr_cuda_run(&plan->base, &sample, NULL);
    *err = sample.error;
    for (int i = 0; i < OUTPUTS && !err->code; i++)
        if (!(fabs(got[i] - expected(p, i)) < 1e-4))
            abr_error_set(err, ABR_NO_DEVICE, "%s failed its self-test: a convolution gave %g in place of %g",
                          gpu->name, got[i], expected(p, i));
    gpu->pinned.give(gpu->pinned.context, got);
    return !err->code;
}

bool abr_cuda_selftest(abr_cuda_program *program, abr_error *err)
{
    problem p;
    fill(p.x, sizeof p.x, 1);
    fill(p.weights, sizeof p.weights, 2);
    fill(p.bias, sizeof p.bias, 3);
    abr_graph graph = { .scope = "self-test", .input_count = 1, .output_count = 1 };
    abr_value *x = abr_graph_value(&graph, ABR_FLOAT32, ABR_SHAPE(1, DEPTH, SIDE, SIDE), NULL);
    abr_value *weights = abr_graph_value(&graph, ABR_FLOAT32, ABR_SHAPE(CHANNELS, DEPTH, WINDOW, WINDOW), p.weights);
    abr_value *bias = abr_graph_value(&graph, ABR_FLOAT32, ABR_SHAPE(CHANNELS), p.bias);
    const abr_node conv = { ABR_CONV, ABR_INPUTS(x, weights, bias, NULL), .activation.kind = ABR_ACT_SILU, .groups = 1,
                            .window = { { WINDOW, 1, 1, PAD, PAD }, { WINDOW, 1, 1, PAD, PAD } } };
    abr_value *y = abr_graph_add(&graph, conv, ABR_FLOAT32, ABR_SHAPE(1, CHANNELS, SIDE, SIDE));
    graph.inputs = &x;
    graph.outputs = &y;

    abr_cuda_plan *plan = abr_cuda_plan_make((abr_plan){ &program->base, .samples = 1 }, &graph, ABR_CACHE_NONE, 1);
    const bool passed = plan && compare(plan, &p, &graph.error);
    if (plan)
        plan->base.release(&plan->base);
    if (!passed && err)
        *err = graph.error;
    abr_graph_free(&graph);
    return passed;
}
