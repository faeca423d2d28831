/* Another process's memory on a CUDA device, through a handle from cudaIpcGetMemHandle(). It needs only the driver. */
#ifndef ABREAST_CUDA_IPC_H
#define ABREAST_CUDA_IPC_H

#include <abreast/error.h>

#define ABR_CUDA_IPC_HANDLE_BYTES 64

typedef struct abr_cuda_ipc abr_cuda_ipc;

/* The caller owns the result, and `bytes` gets its size. Fails with ABR_NO_DEVICE if there is no working driver, and
 * with ABR_BAD_ARGUMENT if that refuses the device's number or the handle. */
ABR_API abr_cuda_ipc *abr_cuda_ipc_open(int device, const void *handle, size_t *bytes, abr_error *err);
ABR_API void abr_cuda_ipc_close(abr_cuda_ipc *ipc); /* Accepts NULL. */

/* Returns once the bytes have arrived. `host` is only read if `to_device`. */
ABR_API bool abr_cuda_ipc_copy(const abr_cuda_ipc *ipc, size_t offset, void *host, size_t bytes, bool to_device,
                               abr_error *err);

#endif
