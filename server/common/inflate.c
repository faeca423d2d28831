#include "server/common/inflate.h"

#include "server/common/status.h"

#define ZLIB_CONST
#include <zlib.h>

#define EITHER_WRAPPER 32

static bool inflate_all(z_stream *stream, inflate_sink *sink, void *context, GError **error)
{
    for (int outcome = Z_OK; outcome != Z_STREAM_END;) {
        Bytef piece[32 << 10];
        stream->next_out = piece;
        stream->avail_out = sizeof piece;
        outcome = inflate(stream, Z_NO_FLUSH);
        if (outcome != Z_OK && outcome != Z_STREAM_END)
            return status_fail(error, STATUS_INVALID, "the request does not inflate: %s",
                               stream->msg ? stream->msg : "it is cut short");
        if (!sink(context, piece, sizeof piece - stream->avail_out, error))
            return false;
    }
    return !stream->avail_in || status_fail(error, STATUS_INVALID, "bytes follow the compressed request");
}

bool inflate_stream(const void *data, size_t bytes, inflate_sink *sink, void *context, GError **error)
{
    z_stream stream = { .next_in = data, .avail_in = (uInt)bytes };
    if (bytes > G_MAXUINT || inflateInit2(&stream, MAX_WBITS + EITHER_WRAPPER) != Z_OK)
        return status_fail(error, STATUS_OVERLOADED, "no memory to inflate the request");
    const bool done = inflate_all(&stream, sink, context, error);
    inflateEnd(&stream);
    return done;
}
