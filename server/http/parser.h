/* Parses an inference request's body as it arrives, so that each binary tensor goes straight to aligned memory. */
#ifndef SERVER_HTTP_PARSER_H
#define SERVER_HTTP_PARSER_H

#include "server/common/request.h"
#include "server/config/config.h"
#include "server/http/buffer.h"

#define PARSER_ALL_JSON SIZE_MAX

typedef struct infer_parser infer_parser;

/* What a request asks of its response. */
typedef struct {
    char *id;               /* Or NULL. */
    bool binary;            /* For every output, where the request names none. */
    GArray *binary_outputs; /* Of bool: for each output that it names. */
} response_options;

/* `json_bytes` is the value of Inference-Header-Content-Length, or PARSER_ALL_JSON. `body_bytes` is the length to
 * expect, or 0. One thread at a time. */
infer_parser *parser_new(budget *memory, size_t json_bytes, size_t body_bytes);
void parser_free(infer_parser *self); /* Accepts NULL. */

/* The JSON is parsed at the first byte after it, or else in parser_finish(). After a failure, only free the parser. */
bool parser_feed(infer_parser *self, const char *data, size_t bytes, GError **error);
bool parser_finish(infer_parser *self, GError **error);

/* After the finish of a body without JSON, which is the model's one input. The request borrows from `config`. */
bool parser_describe_raw(infer_parser *self, const model_config *config, GError **error);

/* Once, after parser_finish(). The request is borrowed, and lacks its model and version. The caller clears `options`.
 */
infer_request *parser_request(infer_parser *self, response_options *options);

void response_options_clear(response_options *options);

#endif
