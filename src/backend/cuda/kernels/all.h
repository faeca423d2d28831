/* Every kernel of ABR_CUDA_KERNELS. They are C11 that is also CUDA C++. */
#ifndef ABR_BACKEND_CUDA_KERNELS_ALL_H
#define ABR_BACKEND_CUDA_KERNELS_ALL_H

#include "backend/cuda/kernels/frame.h"
#include "backend/cuda/kernels/gemm.h"
#include "backend/cuda/kernels/lines.h"
#include "backend/cuda/kernels/map.h"
#include "backend/cuda/kernels/measure.h"
#include "backend/cuda/kernels/select.h"
#include "backend/cuda/kernels/window.h"

#endif
