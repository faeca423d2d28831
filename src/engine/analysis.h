/* What a model is, learnt once as it loads. */
#ifndef ABR_ENGINE_ANALYSIS_H
#define ABR_ENGINE_ANALYSIS_H

#include "engine/model.h"

/* The inputs' shapes, in the network's arena, if the file fixes them all; otherwise NULL. */
const abr_shape *abr_fixed_input_shapes(abr_network *network);

/* Builds the network at its default size, to learn its cost, its outputs and their layout. What stands in the way of
 * running it, or of giving it frames, is left in the model. False if a dry run failed. */
bool abr_analyse(abr_model *model, const abr_shape *fixed, const abr_model_options *options);

/* For a network that takes tensors of free sizes: fills `lack` if, at a likely size, Abreast lacks what it needs. */
void abr_analyse_free_sizes(const abr_network *network, abr_error *lack);

#endif
