/* An HTTP response: its status, its headers and its body. */
#ifndef SERVER_HTTP_RESPONSE_H
#define SERVER_HTTP_RESPONSE_H

#include "server/http/compression.h"
#include "server/http/parser.h"

#define JSON_LENGTH_HEADER "Inference-Header-Content-Length"

/* Start from { .text.budget }, and fill it once. One thread at a time. */
typedef struct {
    buffer text;
    unsigned status;  /* 0 until it is filled. */
    const char *type; /* NULL without a body. */
    const char *allow;
    GArray *pieces; /* Of struct MHD_IoVec: the body. */
    size_t bytes, json_bytes;
    content_encoding encoding;
    infer_response *inference;
    size_t charged;
} http_response;

/* These take `text` and `value`. */
void response_set_text(http_response *self, const char *type, char *text);
void response_set_json(http_response *self, json_t *value);
/* Replaces whatever it held. */
void response_set_error(http_response *self, const GError *error);

/* Takes `inference`, whose binary tensors are sent from where they lie unless they are compressed. */
void response_set_inference(http_response *self, infer_response *inference, const response_options *options,
                            content_encoding kind);
/* The bytes of tensors that response_set_inference() would print or compress. */
size_t response_encoding_bytes(const infer_response *inference, const response_options *options, content_encoding kind);

/* The caller owns the result, which borrows the response. NULL if memory ran out. */
struct MHD_Response *response_to_mhd(const http_response *self);

void response_clear(http_response *self);

#endif
