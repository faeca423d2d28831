/* Protobuf's text format, as config.pbtxt uses it. Lines end in LF. */
#ifndef SERVER_CONFIG_TEXT_H
#define SERVER_CONFIG_TEXT_H

#include "server/config/message.h"

#define TEXT_MAX_BYTES (1 << 20)
#define TEXT_MAX_DEPTH 32

/* The caller owns the result, which message_from_json accepts. An error begins "LINE:COLUMN: ". The contents of an
 * unread message are checked for syntax and dropped. */
json_t *text_parse(const ProtobufCMessageDescriptor *type, const char *text, GError **error);

#endif
