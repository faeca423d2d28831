/* A config bound to a model: what to ask of the model, and what its answers mean. A recipe never changes, blocks or
 * runs the model, and is safe from any thread.
 *
 *     if (recipe_is_due(r, frames_so_far))                  // A primary looks at NO_PARENT alone,
 *         for (int at = NO_PARENT; at < count; at++)        // and a secondary at the findings that pass its gates.
 *             if (recipe_request(r, &frame, findings, at, &request))
 *                 submit it, and with its result: recipe_collect(r, result, width, height, findings, at);
 */
#ifndef PIPELINE_NVINFER_RECIPE_H
#define PIPELINE_NVINFER_RECIPE_H

#include "pipeline/findings.h"
#include "pipeline/nvinfer/config.h"

typedef struct recipe recipe;

/* The caller owns the result, which borrows nothing. `config` may be NULL, which is as an empty one. Reads the label
 * file. Fails if the model takes no frames or does not fit the config. */
recipe *recipe_create(const nvinfer_config *config, const abr_model *model, GError **error);
void recipe_unref(recipe *r); /* Accepts NULL. */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recipe, recipe_unref)

int recipe_unique_id(const recipe *r);
bool recipe_is_secondary(const recipe *r);

/* Borrowed from the recipe. */
const abr_settings *recipe_settings(const recipe *r);

/* Whether the results' tensors are for the user. A classifier's results have them even if not. */
bool recipe_outputs_tensors(const recipe *r);

/* Whether `interval` lets a camera's frame of that number, from 0, run. */
bool recipe_is_due(const recipe *r, uint64_t frame_number);

/* Sets the request's frame, crop and settings, for the finding at place `at`, or for the whole frame if that is
 * NO_PARENT, when `findings` may be NULL. False if the recipe skips it. The settings are the recipe's, which must
 * outlive the request: the caller may put an altered copy in their place. */
bool recipe_request(const recipe *r, const abr_frame *frame, const GArray *findings, int at, abr_request *request);

/* Adds what the result of that request says, for a frame of that size. A detector appends findings, so places stay
 * valid. A classifier describes the finding at `at`; on a whole frame, a config file's adds a finding of class -1 to
 * describe. A failed result adds nothing. */
void recipe_collect(const recipe *r, const abr_result *result, int width, int height, GArray *findings, int at);

#endif
