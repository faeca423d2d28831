/* Requests that carry a JPEG or a raw frame in place of tensors. The input's name says which. */
#ifndef SERVER_CORE_PICTURES_H
#define SERVER_CORE_PICTURES_H

#include "server/common/request.h"

#include <abreast/abreast.h>

typedef struct picture_format picture_format;

/* NULL if an input of that name is no picture. */
const picture_format *picture_format_named(const char *name);
bool picture_is_encoded(const picture_format *form);

/* Checks the datatype, the shape, and that `bytes` agrees with them. */
bool picture_check(const picture_format *form, const infer_input *input, uint64_t bytes, GError **error);

/* Slow: for a worker. `input` has been checked. The frame borrows its data, unless it has a release callback. */
bool picture_open(const picture_format *form, const infer_input *input, abr_frame *frame, GError **error);

#endif
