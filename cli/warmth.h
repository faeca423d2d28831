/* A GPU compiles kernels for the first frame of each input size. These do that beforehand, so that no latency has it.
 * They do nothing on the CPU, and leave failures for the real frames to report. */
#ifndef CLI_WARMTH_H
#define CLI_WARMTH_H

#include "load.h"
#include "media/picture.h"

/* Of one camera. Start from zeroed memory. */
typedef struct {
    int width, height; /* Of its last picture. */
    int64_t ready_ns;  /* When the kernels for that were ready. */
} warmth;

/* The first is for a model of a fixed size, before any picture; the second for one whose size follows the picture's.
 * `tolerance` is NOT_GIVEN for dense inference. */
void warm_for_all(const loaded_model *loaded, double tolerance);
void warm_for(warmth *camera, const loaded_model *loaded, double tolerance, const picture *pic);

#endif
