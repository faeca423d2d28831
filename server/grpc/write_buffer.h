/* Bytes gathered for one write to a socket. Small pieces are copied together; large ones are sent from where they lie.
 */
#ifndef SERVER_GRPC_WRITE_BUFFER_H
#define SERVER_GRPC_WRITE_BUFFER_H

#include <glib.h>
#include <uv.h>

typedef struct {
    GByteArray *copies;
    GArray *spans;
    size_t bytes;
} write_buffer;

void write_buffer_init(write_buffer *self);
void write_buffer_clear(write_buffer *self);

void write_buffer_copy(write_buffer *self, const void *data, size_t bytes);
void write_buffer_refer(write_buffer *self, GBytes *source, size_t offset, size_t bytes);

/* As uv_write(). Add nothing until `done` has been called, and the buffer reset. */
int write_buffer_send(write_buffer *self, uv_write_t *request, uv_stream_t *stream, uv_write_cb done);
void write_buffer_reset(write_buffer *self);

#endif
