/* The program through which bench/gpu/prove reaches the library. It exits at the first failure. */
#ifndef GPU_PROBE_H
#define GPU_PROBE_H

#include <abreast/abreast.h>

extern abr_error failure;

/* Unless `ok`, prints `message` and exits. */
void require(bool ok, const char *message);
void *allocate(size_t count, size_t size);

/* Prints the name of the first CUDA device, and the times of uploading that much from pinned memory. */
void probe_device(size_t bytes);

/* Reads the model's inputs from stdin, in order, and writes its outputs to stdout. A tensor is its type, its rank and
 * ABR_MAX_RANK sizes, each an int64, and then its data. */
void probe_infer(abr_model *model);

typedef struct {
    int cameras, ticks;
    int side; /* Of the model's input; 0 for its own. */
    float confidence;
    bool incremental;
    /* The cameras take the clips in turn, and a clip starts again when it ends. A frame is its abr_format, width and
     * height, each an int32, and then its rows: RGB, NV12, or GRBG with ten bits at the top of each word. */
    char **clips;
    int clip_count;
} tick_options;

/* Prints a JSON line for each tick: a lent frame for every camera, timed from the first submission to the last result.
 */
void probe_ticks(abr_model *model, const tick_options *options);

#endif
