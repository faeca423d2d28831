#include "frames.h"

/* Those that the engine reads as they are. */
static GstVideoFormat shared_format(const AVFrame *frame)
{
    static const struct {
        enum AVPixelFormat theirs;
        GstVideoFormat ours;
    } formats[] = {
        { AV_PIX_FMT_YUV420P, GST_VIDEO_FORMAT_I420 }, { AV_PIX_FMT_YUVJ420P, GST_VIDEO_FORMAT_I420 },
        { AV_PIX_FMT_YUV422P, GST_VIDEO_FORMAT_Y42B }, { AV_PIX_FMT_YUVJ422P, GST_VIDEO_FORMAT_Y42B },
        { AV_PIX_FMT_YUV444P, GST_VIDEO_FORMAT_Y444 }, { AV_PIX_FMT_YUVJ444P, GST_VIDEO_FORMAT_Y444 },
        { AV_PIX_FMT_NV12, GST_VIDEO_FORMAT_NV12 },    { AV_PIX_FMT_YUYV422, GST_VIDEO_FORMAT_YUY2 },
        { AV_PIX_FMT_UYVY422, GST_VIDEO_FORMAT_UYVY }, { AV_PIX_FMT_GRAY8, GST_VIDEO_FORMAT_GRAY8 },
        { AV_PIX_FMT_RGB24, GST_VIDEO_FORMAT_RGB },    { AV_PIX_FMT_BGR24, GST_VIDEO_FORMAT_BGR },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (formats[i].theirs == frame->format && frame->linesize[0] > 0)
            return formats[i].ours;
    return GST_VIDEO_FORMAT_UNKNOWN;
}

static void describe_colours(const AVFrame *frame, GstVideoInfo *info)
{
    info->colorimetry.range =
        frame->color_range == AVCOL_RANGE_JPEG ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
    /* Untagged video keeps the defaults for its size, and so reaches the model as it would through the element. */
    if (frame->colorspace == AVCOL_SPC_UNSPECIFIED)
        return;
    info->colorimetry.matrix = gst_video_color_matrix_from_iso(frame->colorspace); /* FFmpeg uses ISO's numbers. */
    info->chroma_site = frame->chroma_location == AVCHROMA_LOC_LEFT      ? GST_VIDEO_CHROMA_SITE_MPEG2
                        : frame->chroma_location == AVCHROMA_LOC_TOPLEFT ? GST_VIDEO_CHROMA_SITE_COSITED
                                                                         : GST_VIDEO_CHROMA_SITE_JPEG;
}

/* Takes `frame`. */
static GstBuffer *share(AVFrame *frame, GstVideoFormat format, GstVideoInfo *info)
{
    gst_video_info_set_format(info, format, frame->width, frame->height);
    if (GST_VIDEO_INFO_IS_YUV(info))
        describe_colours(frame, info);
    GstBuffer *buffer = gst_buffer_new();
    gsize offsets[GST_VIDEO_MAX_PLANES] = { 0 };
    for (int i = 0; i < (int)GST_VIDEO_INFO_N_PLANES(info); i++) {
        const AVBufferRef *block = libav.av_frame_get_plane_buffer(frame, i);
        const size_t bytes = MIN((size_t)frame->linesize[i] * GST_VIDEO_INFO_COMP_HEIGHT(info, i),
                                 (size_t)(block->data + block->size - frame->data[i]));
        offsets[i] = gst_buffer_get_size(buffer);
        gst_buffer_append_memory(buffer,
                                 gst_memory_new_wrapped(GST_MEMORY_FLAG_READONLY, frame->data[i], bytes, 0, bytes,
                                                        frame, i ? NULL : (GDestroyNotify)libav_free_frame));
    }
    gst_buffer_add_video_meta_full(buffer, GST_VIDEO_FRAME_FLAG_NONE, format, frame->width, frame->height,
                                   GST_VIDEO_INFO_N_PLANES(info), offsets, frame->linesize);
    return buffer;
}

/* Takes `frame`. */
static GstBuffer *convert(AVFrame *frame, SwsContext **scaler, GstVideoInfo *info, GError **error)
{
    g_autoptr(AVFrame) owned = frame;
    g_autoptr(cairo_surface_t) surface = surface_create(owned->width, owned->height, error);
    return surface && libav_paint(scaler, owned, surface, error) ? surface_to_buffer(surface, info) : NULL;
}

/* The one nearest to a display matrix, which says where a step right and a step down lead. */
static GstVideoOrientationMethod orientation_of(const int32_t *matrix)
{
    GstVideoOrientationMethod best = GST_VIDEO_ORIENTATION_IDENTITY;
    double best_fit = 0;
    for (GstVideoOrientationMethod each = best; matrix && each <= GST_VIDEO_ORIENTATION_UR_LL; each++) {
        const cairo_matrix_t steps = orientation_steps(each);
        const double fit = steps.xx * matrix[0] + steps.yx * matrix[1] + steps.xy * matrix[3] + steps.yy * matrix[4];
        if (fit > best_fit) {
            best = each;
            best_fit = fit;
        }
    }
    return best;
}

GstVideoOrientationMethod track_orientation(const demuxer *from)
{
    return orientation_of((const void *)libav.av_stream_get_side_data(from->stream, AV_PKT_DATA_DISPLAYMATRIX, NULL));
}

picture *picture_from_frame(AVFrame *frame, const demuxer *from, SwsContext **scaler, GError **error)
{
    const GstVideoOrientationMethod orientation = track_orientation(from);
    const AVRational aspect = libav.av_guess_sample_aspect_ratio(from->format, from->stream, frame);
    const GstVideoFormat format = shared_format(frame);
    GstVideoInfo info;
    g_autoptr(GstBuffer) buffer = format ? share(frame, format, &info) : convert(frame, scaler, &info, error);
    if (!buffer)
        return NULL;
    info.par_n = aspect.num > 0 ? aspect.num : 1;
    info.par_d = aspect.num > 0 ? aspect.den : 1;
    return picture_from_buffer(buffer, &info, orientation, error);
}
