/* One camera's streams for the models that look at what the first has found. One thread at a time. */
#ifndef CLI_SECONDARIES_H
#define CLI_SECONDARIES_H

#include "load.h"
#include "pipeline/nvinfer/recipe.h"

typedef struct secondaries secondaries;

/* The caller owns the result. Borrows `loaded`. The streams take their priority from `like`. */
secondaries *secondaries_create(const loaded_model *loaded, const abr_stream_options *like, GError **error);
void secondaries_destroy(secondaries *s); /* Accepts NULL. */

/* Runs each model in turn, on all its crops at once, and adds what it says to `findings`. */
bool secondaries_run(secondaries *s, const abr_frame *frame, GArray *findings, abr_error *cause);

#endif
