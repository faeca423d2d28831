#include "media/picture.h"

#include "media/pinned.h"

static abr_format library_format(GstVideoFormat format)
{
    static const abr_format formats[] = {
        [GST_VIDEO_FORMAT_RGB] = ABR_FORMAT_RGB,     [GST_VIDEO_FORMAT_BGR] = ABR_FORMAT_BGR,
        [GST_VIDEO_FORMAT_RGBx] = ABR_FORMAT_RGBX,   [GST_VIDEO_FORMAT_RGBA] = ABR_FORMAT_RGBX,
        [GST_VIDEO_FORMAT_BGRx] = ABR_FORMAT_BGRX,   [GST_VIDEO_FORMAT_BGRA] = ABR_FORMAT_BGRX,
        [GST_VIDEO_FORMAT_GRAY8] = ABR_FORMAT_GRAY8, [GST_VIDEO_FORMAT_NV12] = ABR_FORMAT_NV12,
        [GST_VIDEO_FORMAT_I420] = ABR_FORMAT_I420,   [GST_VIDEO_FORMAT_Y42B] = ABR_FORMAT_Y42B,
        [GST_VIDEO_FORMAT_Y444] = ABR_FORMAT_Y444,   [GST_VIDEO_FORMAT_YUY2] = ABR_FORMAT_YUY2,
        [GST_VIDEO_FORMAT_UYVY] = ABR_FORMAT_UYVY,
    };
    return (size_t)format < G_N_ELEMENTS(formats) ? formats[format] : ABR_FORMAT_NONE;
}

static bool library_matrix(GstVideoColorMatrix matrix, abr_matrix *known)
{
    *known = matrix == GST_VIDEO_COLOR_MATRIX_BT709    ? ABR_MATRIX_BT709
             : matrix == GST_VIDEO_COLOR_MATRIX_BT2020 ? ABR_MATRIX_BT2020
                                                       : ABR_MATRIX_BT601;
    return *known != ABR_MATRIX_BT601 || matrix == GST_VIDEO_COLOR_MATRIX_BT601 ||
           matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN;
}

static bool library_takes(const GstVideoInfo *info)
{
    abr_matrix matrix;
    return library_format(GST_VIDEO_INFO_FORMAT(info)) != ABR_FORMAT_NONE &&
           (GST_VIDEO_INFO_IS_YUV(info) ? library_matrix(info->colorimetry.matrix, &matrix)
                                        : info->colorimetry.range != GST_VIDEO_COLOR_RANGE_16_235);
}

static bool is_mosaic(const picture *pic)
{
    return pic->frame.format >= ABR_FORMAT_RGGB;
}

/* Call it whenever `video` has been mapped. */
static void describe_frame(picture *pic)
{
    const GstVideoInfo *info = &pic->video.info;
    abr_frame *frame = &pic->frame;
    if (!is_mosaic(pic))
        frame->format = library_format(GST_VIDEO_INFO_FORMAT(info));
    frame->width = info->width;
    frame->height = info->height;
    for (guint i = 0; i < GST_VIDEO_INFO_N_PLANES(info); i++) {
        frame->planes[i] = pic->video.data[i];
        frame->strides[i] = info->stride[i];
    }
    library_matrix(info->colorimetry.matrix, &frame->matrix);
    frame->range = info->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255 ? ABR_RANGE_FULL : ABR_RANGE_LIMITED;
    if (info->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED)
        frame->chroma_site =
            info->chroma_site & GST_VIDEO_CHROMA_SITE_V_COSITED ? ABR_CHROMA_TOP_LEFT : ABR_CHROMA_LEFT;
}

/* For the model to read. It may hold anything. */
static cairo_surface_t *surface_create_pinned(int width, int height, GError **error)
{
    static const cairo_user_data_key_t key;
    const int stride = cairo_format_stride_for_width(CAIRO_FORMAT_RGB24, width);
    pinned *block = pinned_allocate((size_t)stride * height);
    g_autoptr(cairo_surface_t) surface =
        block ? cairo_image_surface_create_for_data(block->data, CAIRO_FORMAT_RGB24, width, height, stride) : NULL;
    if (surface && cairo_surface_set_user_data(surface, &key, block, pinned_free) == CAIRO_STATUS_SUCCESS)
        return g_steal_pointer(&surface);
    pinned_free(block);
    return surface_create(width, height, error);
}

GstBuffer *surface_to_buffer(cairo_surface_t *surface, GstVideoInfo *info)
{
    cairo_surface_flush(surface);
    gst_video_info_set_format(info, GST_VIDEO_FORMAT_BGRx, cairo_image_surface_get_width(surface),
                              cairo_image_surface_get_height(surface));
    return gst_buffer_new_wrapped_full(0, cairo_image_surface_get_data(surface), info->size, 0, info->size,
                                       cairo_surface_reference(surface), (GDestroyNotify)cairo_surface_destroy);
}

/* Memory of our own always maps. */
static void map_surface(GstVideoFrame *video, cairo_surface_t *surface, GstMapFlags flags)
{
    GstVideoInfo info;
    g_autoptr(GstBuffer) buffer = surface_to_buffer(surface, &info);
    gst_video_frame_map(video, &info, buffer, flags);
}

static cairo_surface_t *paint(const picture *pic, bool for_model, GError **error)
{
    GstVideoInfo from = pic->video.info;
    g_autoptr(cairo_surface_t) surface =
        (for_model ? surface_create_pinned : surface_create)(from.width, from.height, error);
    if (!surface)
        return NULL;
    if (is_mosaic(pic)) {
        bayer_develop(&pic->frame, surface);
        return g_steal_pointer(&surface);
    }
    GstVideoFrame canvas;
    map_surface(&canvas, surface, GST_MAP_WRITE);
    /* The converter refuses to change these. */
    canvas.info.fps_n = from.fps_n;
    canvas.info.fps_d = from.fps_d;
    canvas.info.interlace_mode = from.interlace_mode;
    GstVideoConverter *converter =
        gst_video_converter_new(&from, &canvas.info,
                                gst_structure_new("options", GST_VIDEO_CONVERTER_OPT_DITHER_METHOD,
                                                  GST_TYPE_VIDEO_DITHER_METHOD, GST_VIDEO_DITHER_NONE, NULL));
    if (converter) {
        gst_video_converter_frame(converter, &pic->video, &canvas);
        gst_video_converter_free(converter);
    } else {
        fail(error, "cannot convert pictures of format %s", GST_VIDEO_INFO_NAME(&from));
    }
    gst_video_frame_unmap(&canvas);
    cairo_surface_mark_dirty(surface);
    return converter ? g_steal_pointer(&surface) : NULL;
}

cairo_surface_t *picture_to_surface(const picture *pic, GError **error)
{
    return paint(pic, false, error);
}

static bool convert(picture *pic, GstVideoOrientationMethod orientation, GError **error)
{
    g_autoptr(cairo_surface_t) surface = paint(pic, orientation == GST_VIDEO_ORIENTATION_IDENTITY, error);
    g_autoptr(cairo_surface_t) upright =
        surface ? surface_turn(surface, orientation, surface_create_pinned, error) : NULL;
    if (!upright)
        return false;
    if (!orientation_steps(orientation).xx)
        pic->frame.pixel_aspect = 1 / pic->frame.pixel_aspect;
    gst_video_frame_unmap(&pic->video);
    map_surface(&pic->video, upright, GST_MAP_READ);
    pic->frame.format = ABR_FORMAT_NONE;
    pic->shared = NULL;
    describe_frame(pic);
    return true;
}

int64_t stream_time_ns(const GstSegment *segment, const GstBuffer *buffer)
{
    const GstClockTime time = segment && segment->format == GST_FORMAT_TIME
                                  ? gst_segment_to_stream_time(segment, GST_FORMAT_TIME, buffer->pts)
                                  : buffer->pts;
    return GST_CLOCK_TIME_IS_VALID(time) ? (int64_t)time : 0;
}

static void read_times(picture *pic, GstSample *sample)
{
    const GstBuffer *buffer = gst_sample_get_buffer(sample);
    pic->pts_ns = stream_time_ns(gst_sample_get_segment(sample), buffer);
    if (pic->video.info.fps_n > 0)
        pic->rate_hz = (double)pic->video.info.fps_n / pic->video.info.fps_d;
    else if (GST_CLOCK_TIME_IS_VALID(buffer->duration) && buffer->duration > 0)
        pic->rate_hz = 1e9 / (double)buffer->duration;
}

/* GStreamer discards a colorimetry that names no matrix, and its range with it. Many cameras send just that. */
static void restore_range(GstVideoInfo *info, const GstCaps *caps)
{
    const char *text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
    GstVideoColorimetry stated;
    if (GST_VIDEO_INFO_IS_YUV(info) && text && gst_video_colorimetry_from_string(&stated, text) && stated.range)
        info->colorimetry.range = stated.range;
}

static bool map_sample(picture *pic, GstSample *sample, const bayer_options *bayer, GError **error)
{
    GstVideoInfo info;
    const GstCaps *caps = gst_sample_get_caps(sample);
    GstBuffer *buffer = gst_sample_get_buffer(sample);
    if (caps && buffer && gst_structure_has_name(gst_caps_get_structure(caps, 0), BAYER_MEDIA_TYPE)) {
        g_autoptr(GstBuffer) grey = bayer_as_grey(sample, bayer, &info, &pic->frame, error);
        return grey && gst_video_frame_map(&pic->video, &info, grey, GST_MAP_READ);
    }
    const bool described = caps && buffer && gst_video_info_from_caps(&info, caps);
    if (described)
        restore_range(&info, caps);
    if (described && !gst_buffer_get_video_meta(buffer) && gst_buffer_get_size(buffer) < info.size)
        return fail(error, "a buffer of %zu bytes is too small for a frame of %zu: see the source's blocksize",
                    gst_buffer_get_size(buffer), info.size);
    return (described && gst_video_frame_map(&pic->video, &info, buffer, GST_MAP_READ)) ||
           fail(error, "its pixels cannot be read");
}

/* Takes what `mapped` holds. */
static picture *make_ready(picture *mapped, GstVideoOrientationMethod orientation, GError **error)
{
    g_autoptr(picture) pic = g_atomic_rc_box_dup(sizeof *mapped, mapped);
    const GstVideoInfo *info = &pic->video.info;
    /* Anything beyond the library's range is a mistake in the header, not the shape of a pixel. */
    const double aspect = (double)info->par_n / MAX(info->par_d, 1);
    pic->frame.pixel_aspect = aspect >= 0.01 && aspect <= 100 ? aspect : 1;
    if (MAX(info->width, info->height) > ABR_MAX_FRAME_SIDE) {
        fail(error, "its pictures are more than %d pixels a side", ABR_MAX_FRAME_SIDE);
        return NULL;
    }
    describe_frame(pic);
    const bool ready = (is_mosaic(pic) || library_takes(info)) && orientation == GST_VIDEO_ORIENTATION_IDENTITY;
    return ready || convert(pic, orientation, error) ? g_steal_pointer(&pic) : NULL;
}

picture *picture_create(GstSample *sample, GstVideoOrientationMethod orientation, const bayer_options *bayer,
                        GError **error)
{
    picture mapped = { .frame = ABR_INIT(abr_frame), .shared = gst_sample_get_buffer(sample) };
    if (!map_sample(&mapped, sample, bayer, error))
        return NULL;
    read_times(&mapped, sample);
    return make_ready(&mapped, orientation, error);
}

picture *picture_from_buffer(GstBuffer *buffer, GstVideoInfo *info, GstVideoOrientationMethod orientation,
                             GError **error)
{
    picture mapped = { .frame = ABR_INIT(abr_frame), .shared = buffer };
    gst_video_frame_map(&mapped.video, info, buffer, GST_MAP_READ);
    return make_ready(&mapped, orientation, error);
}

picture *picture_from_surface(cairo_surface_t *surface)
{
    GstVideoInfo info;
    g_autoptr(GstBuffer) buffer = surface_to_buffer(surface, &info);
    return picture_from_buffer(buffer, &info, GST_VIDEO_ORIENTATION_IDENTITY, NULL);
}

picture *picture_if_skipped(abr_pipeline *pipeline, int64_t pts_ns, abr_frame_fate *fate)
{
    *fate = pipeline ? abr_pipeline_admit(pipeline, pts_ns) : ABR_FRAME_RUNS;
    picture *pic = *fate == ABR_FRAME_SKIPPED ? g_atomic_rc_box_new0(picture) : NULL;
    if (pic)
        pic->pts_ns = pts_ns;
    return pic;
}

picture *picture_ref(picture *pic)
{
    return g_atomic_rc_box_acquire(pic);
}

static void picture_clear(gpointer pic)
{
    if (((picture *)pic)->video.buffer)
        gst_video_frame_unmap(&((picture *)pic)->video);
}

void picture_unref(picture *pic)
{
    g_atomic_rc_box_release_full(pic, picture_clear);
}

static GstBuffer *copy_buffer(GstBuffer *buffer)
{
    const size_t bytes = gst_buffer_get_size(buffer);
    pinned *block = pinned_allocate(bytes);
    if (!block)
        return gst_buffer_copy_deep(buffer);
    gst_buffer_extract(buffer, 0, block->data, bytes);
    GstBuffer *copy = gst_buffer_new_wrapped_full(0, block->data, bytes, 0, bytes, block, pinned_free);
    GstVideoMeta *layout = gst_buffer_get_video_meta(buffer);
    if (layout)
        gst_buffer_add_video_meta_full(copy, layout->flags, layout->format, layout->width, layout->height,
                                       layout->n_planes, layout->offset, layout->stride);
    return copy;
}

size_t picture_detach(picture *pic)
{
    if (pic->shared) {
        GstVideoInfo info = pic->video.info;
        g_autoptr(GstBuffer) copy = copy_buffer(pic->video.buffer);
        gst_video_frame_unmap(&pic->video);
        gst_video_frame_map(&pic->video, &info, copy, GST_MAP_READ);
        pic->shared = NULL;
        describe_frame(pic);
    }
    return pic->video.buffer ? gst_buffer_get_size(pic->video.buffer) : 0;
}
