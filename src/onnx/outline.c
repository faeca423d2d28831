#include "onnx/outline.h"

#include <string.h>

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 };
enum { RAW_OFFSET_FIELD = 1000, RAW_BYTES_FIELD = 1001, LARGE_BYTES = 256, LENGTH_BYTES = 5 };

/* Model.graph, Graph.initializers, Tensor.raw */
static const uint64_t path_to_raw[] = { 7, 5, 9 };
enum { RAW_DEPTH = 2 };

typedef struct {
    const uint8_t *file;
    uint8_t *out;
    bool cut_short;
} outliner;

static bool read_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && *at < end; shift += 7) {
        const uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* In exactly `bytes` bytes, so that a length can be filled in once it is known. */
static uint8_t *write_varint(uint8_t *out, uint64_t value, int bytes)
{
    for (; bytes--; value >>= 7)
        *out++ = (value & 0x7f) | (bytes ? 0x80 : 0);
    return out;
}

static void write_fixed64(outliner *o, uint64_t field, uint64_t value)
{
    o->out = write_varint(o->out, field << 3 | FIXED64, 2);
    for (int i = 0; i < 8; i++)
        *o->out++ = (uint8_t)(value >> 8 * i);
}

static bool copy_message(outliner *o, const uint8_t *at, const uint8_t *end, int depth)
{
    while (at < end) {
        const uint8_t *field = at;
        uint64_t key, length = 0, ignored;
        if (!read_varint(&at, end, &key) || key >> 3 == 0)
            return false;
        const int kind = key & 7;
        if (kind == FIXED64 || kind == FIXED32)
            length = kind == FIXED64 ? 8 : 4;
        else if ((kind != VARINT && kind != DELIMITED) || !read_varint(&at, end, kind == VARINT ? &ignored : &length))
            return false;
        if (length > (uint64_t)(end - at)) {
            o->cut_short = depth == 0 && key == (path_to_raw[0] << 3 | DELIMITED);
            return false;
        }
        if (key != (path_to_raw[depth] << 3 | DELIMITED) || length < LARGE_BYTES) {
            o->out = mempcpy(o->out, field, at + length - field);
        } else if (depth == RAW_DEPTH) {
            write_fixed64(o, RAW_OFFSET_FIELD, at - o->file);
            write_fixed64(o, RAW_BYTES_FIELD, length);
        } else {
            uint8_t *length_at = write_varint(o->out, key, 1);
            o->out = length_at + LENGTH_BYTES;
            if (!copy_message(o, at, at + length, depth + 1))
                return false;
            write_varint(length_at, o->out - length_at - LENGTH_BYTES, LENGTH_BYTES);
        }
        at += length;
    }
    return true;
}

bool abr_onnx_outline(const abr_pages *file, abr_pages *outline, size_t *bytes, abr_error *err)
{
    /* Only a large message grows, by the few bytes of its length; two levels of them nest. */
    if (!abr_pages_allocate(outline, file->bytes + 2 * (file->bytes / LARGE_BYTES) * LENGTH_BYTES, false, err))
        return false;
    outliner o = { .file = file->data, .out = outline->data };
    if (!copy_message(&o, o.file, o.file + file->bytes, 0))
        return abr_fail(err, ABR_BAD_MODEL,
                        o.cut_short ? "the file is truncated: it ends in the middle of its graph"
                                    : "the file is not an ONNX model, or is truncated or damaged");
    *bytes = o.out - (uint8_t *)outline->data;
    return true;
}
