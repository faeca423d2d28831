/* Inflates a compressed request, for both protocols. Safe from any thread. */
#ifndef SERVER_COMMON_INFLATE_H
#define SERVER_COMMON_INFLATE_H

#include <glib.h>
#include <stdbool.h>

typedef bool inflate_sink(void *context, const void *data, size_t bytes, GError **error);

/* Takes gzip or zlib, and gives `sink` the result piece by piece. The sink must bound its size. */
bool inflate_stream(const void *data, size_t bytes, inflate_sink *sink, void *context, GError **error);

#endif
