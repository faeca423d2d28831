/* The engine's allocators for pinned memory and for streams' states. Each block keeps the device open, since it may
 * outlive its model. */
#ifndef ABR_BACKEND_CUDA_ALLOCATORS_H
#define ABR_BACKEND_CUDA_ALLOCATORS_H

#include "backend/cuda/device.h"

/* What abr_state's `data` points at. */
typedef struct {
    abr_cuda_block block;
    uint64_t epoch;      /* 0 while the block holds nothing of use. */
    unsigned frames;     /* Run since then. */
    abr_picture picture; /* The last one's. */
} abr_cuda_state;

/* Fills the device's abr_gpu, but for its name. */
void abr_allocators_init(abr_cuda_device *device);

#endif
