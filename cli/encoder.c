#include "encoder.h"

#include "pipeline.h"
#include "util/files.h"

#include <gst/app/gstappsrc.h>
#include <math.h>

#define DEFAULT_RATE_HZ 25
#define MOST_QUEUED 2
#define SHORTEST_VIDEO_SIDE 16

#define JPEG "jpegenc quality=90"
/* Debian 12's base, good and libav plugins have no H.264 encoder, and libav's MPEG-4 one loses the timestamps. */
#define VP9 "vp9enc deadline=1 cpu-used=8 lag-in-frames=0 end-usage=cq cq-level=20 max-quantizer=28 target-bitrate=0"
/* What vp9enc leaves unsaid. mp4mux refuses a stream without the format, and crashes on one without the site. */
#define VP9_CAPS \
    "video/x-vp9,chroma-format=(string)4:2:0,bit-depth-luma=(uint)8,bit-depth-chroma=(uint)8,chroma-site=mpeg2"

typedef struct {
    const char *extension;
    encoder_kind kind;
    const char *pixels, *elements;
} file_format;

static const file_format formats[] = {
    { ".jpg", ENCODE_IMAGE, "RGB", JPEG },
    { ".jpeg", ENCODE_IMAGE, "RGB", JPEG },
    { ".png", ENCODE_IMAGE, "RGB", "pngenc compression-level=3" },
    { ".mp4", ENCODE_VIDEO, "I420", VP9 " ! capssetter caps=\"" VP9_CAPS "\" ! mp4mux" },
    { ".mov", ENCODE_VIDEO, "RGB", JPEG " ! qtmux" },
    { ".mkv", ENCODE_VIDEO, "I420", VP9 " ! matroskamux" },
    { ".avi", ENCODE_VIDEO, "RGB", JPEG " ! avimux" },
    { ".webm", ENCODE_VIDEO, "I420", VP9 " ! webmmux" },
    { NULL, ENCODE_NOTHING, NULL, NULL },
};

struct encoder {
    char *path;
    GstElement *pipeline;
    GstAppSrc *source;
    int rate_mhz; /* Frames in a thousand seconds. */
    int64_t first_pts_ns, next_slot;
    bool broken;
};

static const file_format *find_format(const char *path)
{
    const file_format *format = formats;
    while (format->extension && g_ascii_strcasecmp(format->extension, file_extension(path)) != 0)
        format++;
    return format;
}

encoder_kind encoder_kind_of(const char *path)
{
    return find_format(path)->kind;
}

static bool give_up(encoder *enc, GError **error)
{
    enc->broken = true;
    g_prefix_error(error, "cannot write %s: ", enc->path);
    return false;
}

static bool start(encoder *enc, cairo_surface_t *first, GError **error)
{
    const file_format *format = find_format(enc->path);
    int width = cairo_image_surface_get_width(first), height = cairo_image_surface_get_height(first);
    if (format->kind == ENCODE_VIDEO) {
        width = MAX(GST_ROUND_UP_2(width), SHORTEST_VIDEO_SIDE);
        height = MAX(GST_ROUND_UP_2(height), SHORTEST_VIDEO_SIDE);
    }
    g_autofree char *description =
        g_strdup_printf("appsrc name=source format=time max-bytes=0 ! videoscale ! videoconvert ! "
                        "video/x-raw,format=%s,width=%d,height=%d,pixel-aspect-ratio=1/1 ! %s ! filesink name=file",
                        format->pixels, width, height, format->elements);
    enc->pipeline = pipeline_create(description, error);
    if (!enc->pipeline)
        return false;
    enc->source = GST_APP_SRC(pipeline_element(enc->pipeline, "source"));
    g_object_set(pipeline_element(enc->pipeline, "file"), "location", enc->path, NULL);
    return pipeline_set_state(enc->pipeline, GST_STATE_PLAYING, error) != GST_STATE_CHANGE_FAILURE;
}

encoder *encoder_open(const char *path, cairo_surface_t *first, double rate_hz, GError **error)
{
    encoder *enc = g_new0(encoder, 1);
    enc->path = g_strdup(path);
    enc->rate_mhz = (int)round(1000 * (rate_hz > 0 ? CLAMP(rate_hz, 0.01, 1000) : DEFAULT_RATE_HZ));
    if (start(enc, first, error))
        return enc;
    give_up(enc, error);
    encoder_finish(enc, NULL);
    return NULL;
}

static GstClockTime slot_time(const encoder *enc, int64_t slot)
{
    return gst_util_uint64_scale_round(slot, 1000 * GST_SECOND, enc->rate_mhz);
}

bool encoder_write(encoder *enc, cairo_surface_t *surface, int64_t pts_ns, GError **error)
{
    /* appsrc can wait for room by itself, but would then wait for ever after an error. */
    do {
        const bool full = gst_app_src_get_current_level_buffers(enc->source) >= MOST_QUEUED;
        if (pipeline_wait(enc->pipeline, GST_MESSAGE_ERROR, full ? GST_MSECOND : 0, error))
            return give_up(enc, error);
    } while (gst_app_src_get_current_level_buffers(enc->source) >= MOST_QUEUED);

    /* Encoders need times that rise in whole frames. A dropped frame leaves its slot empty, so speed is kept. */
    if (enc->next_slot == 0)
        enc->first_pts_ns = pts_ns;
    const int64_t due = llround((pts_ns - enc->first_pts_ns) / 1e12 * enc->rate_mhz);
    const int64_t slot = MAX(due, enc->next_slot);
    enc->next_slot = slot + 1;

    GstVideoInfo info;
    g_autoptr(GstBuffer) buffer = surface_to_buffer(surface, &info);
    buffer->pts = slot_time(enc, slot);
    buffer->duration = slot_time(enc, slot + 1) - buffer->pts;
    info.fps_n = enc->rate_mhz;
    info.fps_d = 1000;
    g_autoptr(GstCaps) caps = gst_video_info_to_caps(&info);
    g_autoptr(GstSample) sample = gst_sample_new(buffer, caps, NULL, NULL);
    gst_app_src_push_sample(enc->source, sample);
    return true;
}

bool encoder_finish(encoder *enc, GError **error)
{
    bool finished = true;
    if (!enc->broken) {
        gst_app_src_end_of_stream(enc->source);
        const GstMessageType ends = GST_MESSAGE_EOS | GST_MESSAGE_ERROR;
        finished =
            pipeline_wait(enc->pipeline, ends, GST_CLOCK_TIME_NONE, error) == GST_MESSAGE_EOS || give_up(enc, error);
    }
    pipeline_destroy(enc->pipeline);
    g_free(enc->path);
    g_free(enc);
    return finished;
}

bool encoder_write_image(const char *path, cairo_surface_t *surface, GError **error)
{
    encoder *enc = encoder_open(path, surface, 0, error);
    if (!enc)
        return false;
    const bool written = encoder_write(enc, surface, 0, error);
    return encoder_finish(enc, error) && written;
}
