/* Content encodings: reads their headers, and compresses responses. */
#ifndef SERVER_HTTP_COMPRESSION_H
#define SERVER_HTTP_COMPRESSION_H

#include "server/http/buffer.h"

#include <microhttpd.h>

typedef enum { ENCODING_NONE, ENCODING_GZIP, ENCODING_DEFLATE } content_encoding;

const char *encoding_name(content_encoding kind);

/* From the values of Content-Encoding and Accept-Encoding, which may be NULL. */
bool encoding_of_body(const char *header, content_encoding *kind, GError **error);
content_encoding encoding_accepted(const char *header);

/* Appends the pieces to `out` as one stream. */
bool compress_pieces(content_encoding kind, const struct MHD_IoVec *pieces, size_t count, buffer *out, GError **error);

#endif
