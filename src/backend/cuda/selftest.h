/* The self-test at load. */
#ifndef ABR_BACKEND_CUDA_SELFTEST_H
#define ABR_BACKEND_CUDA_SELFTEST_H

#include "backend/cuda/plan.h"

/* Runs a small convolution in the program's precision, and compares it with sums made on the CPU. */
bool abr_cuda_selftest(abr_cuda_program *program, abr_error *err);

#endif
