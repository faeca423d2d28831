/* An inference request and its response, the same for every protocol. */
#ifndef SERVER_COMMON_REQUEST_H
#define SERVER_COMMON_REQUEST_H

#include "server/common/limits.h"

#include <abreast/abreast.h>
#include <glib.h>
#include <jansson.h>

/* A range of registered shared memory. */
typedef struct {
    const char *name; /* NULL: the tensor is not in shared memory. */
    uint64_t offset, bytes;
} infer_region;

typedef struct {
    const char *name;
    const char *datatype; /* As on the wire: "FP32", "BYTES". */
    size_t rank;          /* As sent, even if that is past LIMIT_RANK, which is refused. */
    int64_t shape[LIMIT_RANK];
    const void *data; /* As in a binary tensor. It is copied only if it is not aligned for its type. */
    size_t bytes;
    infer_region region;
} infer_input;

typedef struct {
    const char *name;
    uint64_t classification; /* How many of the best classes to return in its place; 0 for the tensor. */
    infer_region region;
} infer_output;

/* The service checks every field. Strings are UTF-8. */
typedef struct {
    const char *model;
    const char *version; /* NULL or empty: the highest that is ready. */
    const infer_input *inputs;
    size_t input_count;
    const infer_output *outputs; /* None: all. */
    size_t output_count;
    uint64_t priority, timeout_us; /* 0: the model's. */
    const char *sequence_id;       /* A number is written in decimal. NULL, "" and "0": none. */
    bool sequence_start, sequence_end;
    uint64_t pts_ns; /* A picture's time in its camera. */
} infer_request;

typedef struct {
    const char *name, *datatype;
    size_t rank;
    int64_t shape[LIMIT_RANK];
    const void *data; /* As in a binary tensor, and aligned. */
    size_t bytes;
    bool in_region; /* It was written to shared memory: `data` is NULL, and `bytes` 0. */
} infer_tensor;

/* It owns, or keeps alive, all that it points to, and may outlive the request and the service. */
typedef struct {
    const char *model, *version;
    const infer_tensor *outputs; /* In the request's order, if that named any. */
    size_t output_count;
} infer_response;

/* Accepts NULL. Safe from any thread. */
void infer_response_free(infer_response *response);

/* A request that has been accepted, and not yet answered. */
typedef struct infer_call infer_call;

/* Takes `response`, and borrows `error`; one of them is NULL. The call has ended, and its handle is no longer valid. */
typedef void infer_done_fn(infer_response *response, const GError *error, void *context);

/* Bytes in one element of a datatype; 0 for "BYTES", and for a name that is no datatype. */
size_t infer_datatype_size(const char *datatype);
abr_type infer_datatype_type(const char *datatype); /* ABR_NO_TYPE if the engine lacks it. */

/* The caller owns these results: {"name","datatype","shape"}, and text such as "[1,3,-1]". */
json_t *tensor_metadata(const char *name, const char *datatype, size_t rank, const int64_t *dims);
char *shape_text(int rank, const int64_t *dims);

#endif
