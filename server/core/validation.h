/* Validates a request against its model. Of the frontend's request, the result borrows only the inputs' data. */
#ifndef SERVER_CORE_VALIDATION_H
#define SERVER_CORE_VALIDATION_H

#include "server/core/pictures.h"
#include "server/core/version.h"

typedef struct {
    const config_tensor *spec; /* NULL for a picture. */
    infer_input given;         /* Without its name and its region. */
    region_range *range;       /* Where its data is to be read from; or NULL. */
    void *copy;                /* Owned: the data, once it has been read or aligned. */
} validated_input;

/* The outputs of a picture request. */
typedef enum {
    OUTPUT_BOXES,
    OUTPUT_SCORES,
    OUTPUT_CLASSES,
    OUTPUT_LABELS,
    OUTPUT_WORK,
    OUTPUT_TRACKS, /* From here on, only if they are asked for. */
    OUTPUT_LINE,
    PICTURE_OUTPUTS
} picture_output;
extern const char *const picture_output_names[PICTURE_OUTPUTS];

typedef struct {
    const config_tensor *spec; /* NULL for a picture's. */
    picture_output kind;
    uint64_t classification;
    region_range *range; /* Where it is to be written; or NULL. */
} validated_output;

typedef struct {
    const model_version *version;
    const picture_format *picture; /* If not NULL, there is one input. */
    validated_input *inputs;       /* In the config's order. */
    validated_output *outputs;
    size_t input_count, output_count;
    int64_t samples;
    int64_t frame, pts_ns; /* Of a picture. */
    size_t bytes;          /* Of the inputs that it borrows from the frontend. */
    bool needs_staging;    /* Running it takes memory beyond `bytes`: it has a JPEG, or an input in shared memory. */
} validated_request;

/* Borrows `version`. Clear `self`, which starts as zeros, whether this succeeds or not. */
bool request_validate(validated_request *self, const model_version *version, const infer_request *request,
                      GError **error);
void request_clear(validated_request *self);

#endif
