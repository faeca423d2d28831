/* A config bound to a model: what to ask of the model, and what its answers mean. A bound config never changes, blocks
 * or runs the model, and is safe from any thread.
 *
 *     if (bound_config_is_due(r, frames_so_far))                  // A primary looks at ABR_NO_PARENT alone,
 *         for (int at = ABR_NO_PARENT; at < count; at++)        // and a secondary at the objects that pass its gates.
 *             if (bound_config_request(r, &frame, objects, at, &request))
 *                 submit it, and with its result: bound_config_collect(r, result, width, height, objects, at);
 */
#ifndef PIPELINE_BOUND_CONFIG_H
#define PIPELINE_BOUND_CONFIG_H

#include "pipeline/nvinfer/config.h"
#include "pipeline/objects.h"

typedef struct bound_config bound_config;

/* The caller owns the result, which borrows nothing. Reads the label file.
 * Fails if the model takes no frames or does not fit the config. */
bound_config *bound_config_create(const nvinfer_config *config, const abr_model *model, GError **error);
void bound_config_destroy(bound_config *r); /* Accepts NULL. */

/* A class's number, from its name in any letter case or from the number. -1 if there is no such class. */
int bound_config_find_class(const bound_config *r, const char *name, GError **error);
const char *bound_config_label(const bound_config *r, int class_id); /* Borrowed; NULL if the class has no name. */

/* Before its first use: it then collects only objects of those classes. */
bool bound_config_keep_classes(bound_config *r, char *const *names, GError **error);

int bound_config_unique_id(const bound_config *r);
bool bound_config_is_secondary(const bound_config *r);

/* Borrowed from the bound config. */
const abr_settings *bound_config_settings(const bound_config *r);

/* Whether the results' tensors are for the user. A classifier's results have them even if not. */
bool bound_config_outputs_tensors(const bound_config *r);

/* Whether `interval` lets a camera's frame of that number, from 0, run. */
bool bound_config_is_due(const bound_config *r, uint64_t frame_number);

/* Sets the request's frame, crop and settings, for the object at place `at`, or for the whole frame if that is
 * ABR_NO_PARENT, when `objects` may be NULL. False if the bound config skips it. The settings are the bound config's,
 * which must outlive the request: the caller may put an altered copy in their place. */
bool bound_config_request(const bound_config *r, const abr_frame *frame, const GArray *objects, int at,
                          abr_request *request);

/* Adds what the result of that request says, for a frame of that size. A detector appends objects, so places stay
 * valid. A classifier describes the object at `at`; on a whole frame, a config file's adds an object of class -1 to
 * describe. A failed result adds nothing. */
void bound_config_collect(const bound_config *r, const abr_result *result, int width, int height, GArray *objects,
                          int at);

#endif
