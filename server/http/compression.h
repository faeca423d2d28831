/* Compressed bodies. */
#ifndef SERVER_HTTP_COMPRESSION_H
#define SERVER_HTTP_COMPRESSION_H

#include "server/http/buffer.h"

#include <microhttpd.h>

typedef enum { ENCODING_NONE, ENCODING_GZIP, ENCODING_DEFLATE } content_encoding;

const char *encoding_name(content_encoding kind);

/* From the values of Content-Encoding and Accept-Encoding, which may be NULL. */
bool encoding_of_body(const char *header, content_encoding *kind, GError **error);
content_encoding encoding_accepted(const char *header);

typedef bool inflate_sink(void *context, const char *data, size_t bytes, GError **error);

/* Gives `sink` the inflated bytes of either coding, piece by piece, and fails once there are more than `limit`. */
bool inflate_stream(const char *data, size_t bytes, size_t limit, inflate_sink *sink, void *context, GError **error);

/* Appends the pieces to `out` as one stream. */
bool compress_pieces(content_encoding kind, const struct MHD_IoVec *pieces, size_t count, buffer *out, GError **error);

#endif
