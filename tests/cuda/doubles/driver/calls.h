/* What the fake driver exports, and its answers. */
#ifndef ABR_TESTS_FAKE_CALLS_H
#define ABR_TESTS_FAKE_CALLS_H

#include "backend/cuda/api.h"

/* Calls that only tests make. */
#define FAKE_EXTRA_CALLS(X)                           \
    X(cuCtxSynchronize, void)                         \
    X(cuMemAlloc, unsigned *, unsigned)               \
    X(cuFuncSetAttribute, cu_function, unsigned, int) \
    X(cuStreamQuery, cu_stream)                       \
    X(cuEventRecord, cu_event, cu_stream)             \
    X(cuEventQuery, cu_event)

#define FAKE_DECLARE(symbol, ...) __attribute__((visibility("default"))) unsigned symbol(__VA_ARGS__);
ABR_DRIVER_CALLS(FAKE_DECLARE)
FAKE_EXTRA_CALLS(FAKE_DECLARE)

/* X(what follows CUDA_ERROR_, number) */
#define FAKE_ERRORS(X)                     \
    X(INVALID_VALUE, 1)                    \
    X(OUT_OF_MEMORY, 2)                    \
    X(NOT_INITIALIZED, 3)                  \
    X(DEINITIALIZED, 4)                    \
    X(STUB_LIBRARY, 34)                    \
    X(DEVICE_UNAVAILABLE, 46)              \
    X(NO_DEVICE, 100)                      \
    X(INVALID_DEVICE, 101)                 \
    X(INVALID_IMAGE, 200)                  \
    X(INVALID_CONTEXT, 201)                \
    X(NO_BINARY_FOR_GPU, 209)              \
    X(ECC_UNCORRECTABLE, 214)              \
    X(OPERATING_SYSTEM, 304)               \
    X(INVALID_HANDLE, 400)                 \
    X(ILLEGAL_STATE, 401)                  \
    X(NOT_FOUND, 500)                      \
    X(NOT_READY, 600)                      \
    X(ILLEGAL_ADDRESS, 700)                \
    X(LAUNCH_OUT_OF_RESOURCES, 701)        \
    X(LAUNCH_TIMEOUT, 702)                 \
    X(CONTEXT_IS_DESTROYED, 709)           \
    X(ASSERT, 710)                         \
    X(HOST_MEMORY_ALREADY_REGISTERED, 712) \
    X(HOST_MEMORY_NOT_REGISTERED, 713)     \
    X(HARDWARE_STACK_ERROR, 714)           \
    X(ILLEGAL_INSTRUCTION, 715)            \
    X(MISALIGNED_ADDRESS, 716)             \
    X(INVALID_ADDRESS_SPACE, 717)          \
    X(INVALID_PC, 718)                     \
    X(LAUNCH_FAILED, 719)                  \
    X(NOT_PERMITTED, 800)                  \
    X(NOT_SUPPORTED, 801)                  \
    X(SYSTEM_DRIVER_MISMATCH, 803)         \
    X(STREAM_CAPTURE_UNSUPPORTED, 900)     \
    X(STREAM_CAPTURE_INVALIDATED, 901)     \
    X(STREAM_CAPTURE_MERGE, 902)           \
    X(STREAM_CAPTURE_UNMATCHED, 903)       \
    X(STREAM_CAPTURE_UNJOINED, 904)        \
    X(STREAM_CAPTURE_ISOLATION, 905)       \
    X(CAPTURED_EVENT, 907)                 \
    X(STREAM_CAPTURE_WRONG_THREAD, 908)    \
    X(UNKNOWN, 999)

#define FAKE_NUMBER(name, number) name = (number),
enum { SUCCESS, FAKE_ERRORS(FAKE_NUMBER) };

/* The exit status of a process that leaked or misused something. */
enum { FAKE_MISUSE_STATUS = 98 };

#endif
