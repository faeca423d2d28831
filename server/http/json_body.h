/* A request's JSON object. Its tree can take a hundred times the memory of its text, so it is estimated and charged
 * before it is built. */
#ifndef SERVER_HTTP_JSON_BODY_H
#define SERVER_HTTP_JSON_BODY_H

#include "server/http/buffer.h"

#include <jansson.h>
#include <stdint.h>

#define JSON_NODE_BYTES 48 /* About what Jansson takes for one number in an array. */

typedef struct {
    json_t *root; /* No string in it holds a NUL. */
    budget *budget;
    size_t charged;
} json_body;

/* Clear it afterwards, whether this succeeds or not. */
bool json_body_parse(json_body *self, const buffer *text, GError **error);
void json_body_clear(json_body *self);

/* These leave `value` alone if `object`, which may be NULL, lacks the member, and fail if it has another type. */
bool member_of_type(const json_t *object, const char *key, json_type type, json_t **value, GError **error);
bool member_text(const json_t *object, const char *key, const char **value, GError **error);
bool member_flag(const json_t *object, const char *key, bool *value, GError **error);
bool member_count(const json_t *object, const char *key, uint64_t *value, GError **error);

#endif
