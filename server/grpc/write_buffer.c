#include "server/grpc/write_buffer.h"

#define SMALL_BYTES 1024

typedef struct {
    GBytes *source; /* NULL: among the copies, which move as they grow. */
    size_t offset, bytes;
} span;

static void clear_span(void *element)
{
    g_clear_pointer(&((span *)element)->source, g_bytes_unref);
}

void write_buffer_init(write_buffer *self)
{
    *self = (write_buffer){ .copies = g_byte_array_new(), .spans = g_array_new(FALSE, FALSE, sizeof(span)) };
    g_array_set_clear_func(self->spans, clear_span);
}

void write_buffer_clear(write_buffer *self)
{
    g_byte_array_unref(self->copies);
    g_array_unref(self->spans);
}

void write_buffer_copy(write_buffer *self, const void *data, size_t bytes)
{
    if (self->spans->len == 0 || g_array_index(self->spans, span, self->spans->len - 1).source)
        g_array_append_vals(self->spans, &(span){ .offset = self->copies->len }, 1);
    g_array_index(self->spans, span, self->spans->len - 1).bytes += bytes;
    g_byte_array_append(self->copies, data, (guint)bytes);
    self->bytes += bytes;
}

void write_buffer_refer(write_buffer *self, GBytes *source, size_t offset, size_t bytes)
{
    if (bytes <= SMALL_BYTES) {
        write_buffer_copy(self, (const char *)g_bytes_get_data(source, NULL) + offset, bytes);
        return;
    }
    g_array_append_vals(self->spans, &(span){ g_bytes_ref(source), offset, bytes }, 1);
    self->bytes += bytes;
}

int write_buffer_send(write_buffer *self, uv_write_t *request, uv_stream_t *stream, uv_write_cb done)
{
    g_autofree uv_buf_t *buffers = g_new(uv_buf_t, self->spans->len);
    for (guint i = 0; i < self->spans->len; i++) {
        const span *each = &g_array_index(self->spans, span, i);
        const void *base = each->source ? g_bytes_get_data(each->source, NULL) : self->copies->data;
        buffers[i] = uv_buf_init((char *)base + each->offset, (unsigned)each->bytes);
    }
    return uv_write(request, stream, buffers, self->spans->len, done);
}

void write_buffer_reset(write_buffer *self)
{
    g_array_set_size(self->spans, 0);
    g_byte_array_set_size(self->copies, 0);
    self->bytes = 0;
}
