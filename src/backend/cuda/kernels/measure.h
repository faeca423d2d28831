/* What an incremental stream learns from one frame for the next: its layers' magnitudes, and its camera's noise. */
#ifndef ABR_BACKEND_CUDA_KERNELS_MEASURE_H
#define ABR_BACKEND_CUDA_KERNELS_MEASURE_H

#include "backend/cuda/kernels/access.h"

/* From a sample of its elements, which is always the same. */
ABR_DEVICE void abr_measure_layer(const abr_cuda_layer *layer, abr_address state)
{
    enum { EACH = 16 };
    ABR_SHARED float sums[ABR_WARPS];
    const abr_cuda_tensor t = { state + layer->offset, 0, layer->type, 0, 0 };
    float sum = 0;
    for (unsigned i = 0; i < EACH; i++) {
        unsigned bits = threadIdx.x * EACH + i;
        int at = 0;
        ABR_UNROLL
        for (int axis = 0; axis < 4; axis++) {
            bits = (bits ^ bits >> 15) * 2654435761u + 40503;
            at += (int)((unsigned long long)bits * layer->sizes[axis] >> 32) * layer->strides[axis];
        }
        const float x = abr_load_one(t, at);
        sum += x * x;
    }
    sum = abr_lanes_sum(sum, ABR_WARP);
    if (threadIdx.x % ABR_WARP == 0)
        sums[threadIdx.x / ABR_WARP] = sum;
    abr_barrier();
    if (threadIdx.x)
        return;
    for (int warp = 1; warp < ABR_WARPS; warp++)
        sum += sums[warp];
    ABR_AT(float, state + sizeof(abr_cuda_noise) + blockIdx.x * sizeof sum) =
        sum < INFINITY ? sum / (float)(EACH * ABR_CUDA_THREADS) : 0;
}

/* As in backend/cpu/incremental/source.c: the quieter fifth of the cells that differ tell the noise. -1 if the frame
 * tells nothing. */
ABR_DEVICE float abr_noise_of(const unsigned *bins, unsigned equal)
{
    unsigned differing = 0;
    for (int bin = 0; bin <= ABR_NOISE_BINS; bin++)
        differing += bins[bin];
    if (differing <= equal)
        return differing ? 0.0f : -1.0f;
    int bin = 0;
    for (unsigned below = bins[0]; below <= differing / 5; below += bins[bin])
        bin++;
    const float level = ((float)bin + 0.5f) / (float)ABR_BINS_PER_LEVEL;
    return level * level < (float)(2 * ABR_MOST_NOISE * ABR_MOST_NOISE) ? level * level : -1;
}

/* Cells cached for longer add the scene's drift, so only new ones may raise the floor, and twice running. */
ABR_DEVICE void abr_measure_noise(const abr_cuda_params *params)
{
    ABR_SHARED unsigned bins[ABR_NOISE_BINS + 1];
    abr_cuda_noise *noise = ABR_STRUCT_AT(abr_cuda_noise, params->bases[ABR_FROM_STATE]);
    for (unsigned bin = threadIdx.x; bin <= ABR_NOISE_BINS; bin += ABR_CUDA_THREADS) {
        bins[bin] = noise->bins[bin];
        noise->bins[bin] = 0;
    }
    abr_barrier();
    if (threadIdx.x)
        return;
    const float measured = abr_noise_of(bins, noise->equal);
    noise->equal = 0;
    if (params->full) {
        noise->measured = INFINITY;
    } else if (measured >= 0) {
        noise->floor = fminf(measured, params->renewed ? noise->measured : noise->floor);
        noise->measured = params->renewed ? measured : noise->measured;
    }
}

ABR_DEVICE void abr_measure_kernel(const abr_measure_shape *s, const abr_cuda_arguments *a)
{
    (void)s;
    const abr_cuda_params *params = abr_params_of(a);
    if (blockIdx.x == gridDim.x - 1)
        abr_measure_noise(params);
    else if (!params->refresh_first)
        abr_measure_layer(
            ABR_STRUCT_AT(abr_cuda_layer, a->operands[ABR_FIRST].offset + blockIdx.x * sizeof(abr_cuda_layer)),
            params->bases[ABR_FROM_STATE]);
}

#endif
