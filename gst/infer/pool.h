/* Offers upstream the memory that the model's back end reads fastest. */
#ifndef GST_INFER_POOL_H
#define GST_INFER_POOL_H

#include "setup.h"

/* Adds to an allocation query that downstream has seen. `held` is how many buffers the element keeps at once. */
void pool_propose(GstQuery *query, const setup *s, guint held);

/* Takes `buffer`. The caller owns the result: a copy in such memory, with all its metadata. */
GstBuffer *pool_copy(GstBuffer *buffer, shared_model *shared);

/* Whether its pixels are in such memory. */
bool pool_lent(GstBuffer *buffer);

#endif
