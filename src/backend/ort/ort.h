/* The back end that gives the file itself to ONNX Runtime. Its plan is two CPU plans around a run of the session. */
#ifndef ABR_BACKEND_ORT_ORT_H
#define ABR_BACKEND_ORT_ORT_H

#include "backend/ort/session.h"
#include "base/buffer_pool.h"

#define ABR_ORT_MOST_BATCH 8

typedef struct {
    abr_program base;
    bool on_gpu;
    abr_program *cpu; /* For what comes before and after the model. */
    abr_ort_session session;
    abr_buffer_pool *buffer_pool; /* For open outputs. */
} abr_ort_program;

/* A graph that runs on the CPU, before or after the session. All zero is none. */
typedef struct {
    abr_graph graph;
    abr_plan *plan;
} abr_ort_part;

/* Its steps are `before`, the model and `after`, where it has them. */
typedef struct {
    abr_plan base;
    abr_graph *io;       /* A sample's inputs and outputs, with no nodes. */
    abr_ort_part before; /* From a frame to the model's input. */
    abr_ort_part after;  /* From the model's first outputs to candidates. */
    bool ragged;         /* The input of `after` is [1,rows,columns], and a run may give fewer rows. */
    int most_batch;      /* Up to this many samples, stacked along their first axes, stay apart. */
    abr_value **inputs;  /* The model's, for one sample. */
    int64_t *rows;       /* For each input of `io`, what abr_indexed_rows() gives. */
} abr_ort_plan;

/* There is one for each execution provider, such as "ort:cpu". NULL if none has that name. */
const abr_backend *abr_ort_backend(const char *name);

/* The functions of abr_backend, which all providers share. */
abr_program *abr_ort_create(abr_target target, abr_error *err);
void abr_ort_destroy(abr_program *base);
abr_plan *abr_ort_plan_make(abr_program *base, const abr_plan_spec *spec, abr_graph *graph);
void abr_ort_run(abr_plan *base, abr_sample *samples, abr_worker *worker);
abr_tensor *abr_ort_dry_run(abr_program *base, const abr_plan_spec *spec, abr_graph *graph);

/* The caller owns the result. The library must be open. Remove `folder` after the session, even if this fails. */
OrtSession *abr_ort_open_provider(const abr_target *target, abr_ort_folder *folder, abr_error *err);

/* The bytes of a workspace's `staging` for a run of that many samples. */
size_t abr_ort_staging_bytes(const abr_ort_plan *plan, int samples);

/* The rows of the smallest constant table that this input indexes; 0 if it is not seen to index any. */
int64_t abr_indexed_rows(const abr_network *network, size_t input);

/* Checks an input's indices against `rows`, unless that is 0. */
bool abr_indices_check(const abr_value *input, const void *data, int64_t rows, abr_error *err);

/* Gives `tensor` the value's type, shape and data. The data is borrowed, and never NULL. */
bool abr_ort_describe_value(OrtValue *value, abr_tensor *tensor, abr_error *err);

/* Gives a network that could be read only in part the session's inputs and outputs, and no layers. */
bool abr_ort_describe_session(const OrtSession *session, abr_network *network, abr_error *err);

#endif
