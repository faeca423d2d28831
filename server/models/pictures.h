/* Requests that carry a JPEG or a raw frame in place of tensors. The input's name says which. */
#ifndef SERVER_MODELS_PICTURES_H
#define SERVER_MODELS_PICTURES_H

#include "server/request.h"

#include <abreast/abreast.h>

typedef struct picture_form picture_form;

/* NULL if an input of that name is no picture. */
const picture_form *picture_form_named(const char *name);
bool picture_is_coded(const picture_form *form);

/* Checks the datatype, the shape, and that `bytes` agrees with them. */
bool picture_check(const picture_form *form, const infer_input *input, uint64_t bytes, GError **error);

/* Slow: for a worker. `input` has been checked. The frame borrows its data, unless it has a release callback. */
bool picture_open(const picture_form *form, const infer_input *input, abr_frame *frame, GError **error);

#endif
