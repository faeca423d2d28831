#include "writer.h"

#include "media/libav.h"
#include "util/files.h"

#include <malloc.h>
#include <math.h>

#define DEFAULT_RATE_HZ 25
#define SHORTEST_SIDE 16
#define JPEG_QUANTIZER 3
#define SECOND_NS 1000000000

#define FRAGMENTS "movflags=empty_moov+default_base_moof,frag_duration=1000000"
#define CLUSTERS "cluster_time_limit=1000"
#define VP9 "libvpx-vp9", AV_PIX_FMT_YUV420P
#define MOTION_JPEG "mjpeg", AV_PIX_FMT_YUVJ420P

typedef struct {
    const char *extension, *muxer, *options;
    const char *encoder;
    enum AVPixelFormat pixels;
    int clock_hz;
    bool one_rate; /* Its clock counts frames, so a fine one makes players show a rate that is too high. */
} file_format;

static const file_format formats[] = {
    { ".mp4", "mp4", FRAGMENTS, VP9, 90000, false },    { ".mov", "mov", FRAGMENTS, MOTION_JPEG, 90000, false },
    { ".mkv", "matroska", CLUSTERS, VP9, 1000, false }, { ".webm", "webm", CLUSTERS, VP9, 1000, false },
    { ".avi", "avi", "", MOTION_JPEG, 600, true },
};

struct video_writer {
    char *path;
    AVFormatContext *file;
    AVCodecContext *codec;
    AVFrame *frame;
    SwsContext *scaler;
    int64_t period_ns;
    int64_t offset_ns, last_ns; /* From a source's time to the file's, and the last frame's there. */
    int64_t next_tick;          /* The first of the file's clock that is free. */
    bool broken;
};

static const file_format *find_format(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if (g_ascii_strcasecmp(formats[i].extension, file_extension(path)) == 0)
            return &formats[i];
    return NULL;
}

bool video_is_writable(const char *path)
{
    return find_format(path);
}

static int open_encoder(video_writer *video, const file_format *format, cairo_surface_t *first, AVRational rate,
                        bool steady)
{
    const AVCodec *kind = libav.avcodec_find_encoder_by_name(format->encoder);
    AVCodecContext *codec = video->codec = kind ? libav.avcodec_alloc_context3(kind) : NULL;
    AVFrame *frame = video->frame = libav.av_frame_alloc();
    if (!codec || !frame)
        return kind ? AVERROR(ENOMEM) : AVERROR_ENCODER_NOT_FOUND;
    frame->width = codec->width = MAX(GST_ROUND_UP_2(cairo_image_surface_get_width(first)), SHORTEST_SIDE);
    frame->height = codec->height = MAX(GST_ROUND_UP_2(cairo_image_surface_get_height(first)), SHORTEST_SIDE);
    frame->format = codec->pix_fmt = format->pixels;
    codec->colorspace = AVCOL_SPC_BT470BG; /* The scaler's own. */
    codec->framerate = rate;
    codec->time_base = format->one_rate && steady ? av_inv_q(rate) : (AVRational){ 1, format->clock_hz };
    g_autoptr(AVDictionary) options = NULL;
    if (kind->id == AV_CODEC_ID_VP9) {
        libav.av_dict_parse_string(&options, "deadline=realtime,cpu-used=8,lag-in-frames=0,crf=20,b=0", "=", ",", 0);
    } else {
        codec->flags |= AV_CODEC_FLAG_QSCALE;
        frame->quality = codec->global_quality = JPEG_QUANTIZER * FF_QP2LAMBDA;
    }
    const int status = libav.avcodec_open2(codec, kind, &options);
    return status < 0 ? status : libav.av_frame_get_buffer(frame, 0);
}

static int open_file(video_writer *video, const file_format *format)
{
    int status = libav.avformat_alloc_output_context2(&video->file, NULL, format->muxer, NULL);
    AVFormatContext *file = video->file;
    AVStream *stream = status < 0 ? NULL : libav.avformat_new_stream(file, NULL);
    if (!stream)
        return status < 0 ? status : AVERROR(ENOMEM);
    stream->time_base = video->codec->time_base;
    stream->avg_frame_rate = format->one_rate ? av_inv_q(stream->time_base) : video->codec->framerate;
    file->flush_packets = true;
    g_autofree char *url = g_strconcat("file:", video->path, NULL);
    g_autoptr(AVDictionary) options = NULL;
    libav.av_dict_parse_string(&options, format->options, "=", ",", 0);
    if ((status = libav.avcodec_parameters_from_context(stream->codecpar, video->codec)) < 0 ||
        (status = libav.avio_open2(&file->pb, url, AVIO_FLAG_WRITE, NULL, NULL)) < 0 ||
        (status = libav.avformat_init_output(file, &options)) < 0)
        return status;
    /* The mark names the writing program, so that an editor's copy loses it. MP4 reads the second key. */
    libav.av_dict_set(&file->metadata, "encoder", VIDEO_MARK, 0);
    if (g_str_equal(format->muxer, "mp4"))
        libav.av_dict_set(&file->metadata, "encoding_tool", VIDEO_MARK, 0);
    return libav.avformat_write_header(file, NULL);
}

static bool give_up(video_writer *video, GError **error)
{
    video->broken = true;
    g_prefix_error(error, "cannot write %s: ", video->path);
    return false;
}

video_writer *video_writer_open(const char *path, cairo_surface_t *first, double rate_hz, bool steady, GError **error)
{
    if (!output_check(path, VIDEO_MARK, error))
        return NULL;
    rate_hz = rate_hz > 0 ? CLAMP(rate_hz, 0.01, 1000) : DEFAULT_RATE_HZ;
    video_writer *video = g_new(video_writer, 1);
    *video = (video_writer){ g_strdup(path), .period_ns = llround(SECOND_NS / rate_hz) };
    const file_format *format = find_format(path);
    if (libav_load(error) &&
        libav_check(open_encoder(video, format, first, libav.av_d2q(rate_hz, G_MAXUINT16), steady), error) &&
        libav_check(open_file(video, format), error))
        return video;
    give_up(video, error);
    video_writer_finish(video, NULL);
    return NULL;
}

/* A NULL frame drains the encoder. */
static int encode(video_writer *video, const AVFrame *frame)
{
    g_autoptr(AVPacket) packet = libav.av_packet_alloc();
    const AVRational clock = video->file->streams[0]->time_base;
    int status = packet ? libav.avcodec_send_frame(video->codec, frame) : AVERROR(ENOMEM);
    while (status >= 0 && (status = libav.avcodec_receive_packet(video->codec, packet)) >= 0) {
        libav.av_packet_rescale_ts(packet, video->codec->time_base, clock);
        packet->duration = libav.av_rescale_q(video->period_ns, (AVRational){ 1, SECOND_NS }, clock);
        status = libav.av_write_frame(video->file, packet);
    }
    return status == AVERROR(EAGAIN) || status == AVERROR_EOF ? 0 : status;
}

static int paint(video_writer *video, cairo_surface_t *surface)
{
    AVFrame *frame = video->frame;
    const int height = cairo_image_surface_get_height(surface);
    video->scaler = libav.sws_getCachedContext(video->scaler, cairo_image_surface_get_width(surface), height,
                                               AV_PIX_FMT_BGRA, frame->width, frame->height, frame->format,
                                               SWS_BILINEAR | SWS_ACCURATE_RND, NULL, NULL, NULL);
    const int status = video->scaler ? libav.av_frame_make_writable(frame) : AVERROR(EINVAL);
    cairo_surface_flush(surface);
    return status < 0 ? status
                      : libav.sws_scale(video->scaler, (const uint8_t *[4]){ cairo_image_surface_get_data(surface) },
                                        (int[4]){ cairo_image_surface_get_stride(surface) }, 0, height, frame->data,
                                        frame->linesize);
}

static bool set_time(video_writer *video, int64_t pts_ns, GError **error)
{
    if (video->next_tick == 0)
        video->offset_ns = -pts_ns;
    else if (pts_ns + video->offset_ns <= video->last_ns)
        video->offset_ns = video->last_ns + video->period_ns - pts_ns;
    video->last_ns = pts_ns + video->offset_ns;
    const AVRational clock = video->codec->time_base;
    const int64_t due = libav.av_rescale_q(video->last_ns, (AVRational){ 1, SECOND_NS }, clock);
    video->frame->pts = MAX(due, video->next_tick);
    video->next_tick = video->frame->pts + 1;
    return (double)(video->frame->pts - due) * av_q2d(clock) < 1 ||
           fail(error, "the frames come faster than the one rate that it can hold: save as .mp4 or .mov");
}

bool video_writer_add(video_writer *video, cairo_surface_t *surface, int64_t pts_ns, GError **error)
{
    return (libav_check(paint(video, surface), error) && set_time(video, pts_ns, error) &&
            libav_check(encode(video, video->frame), error)) ||
           give_up(video, error);
}

bool video_writer_finish(video_writer *video, GError **error)
{
    const bool finished =
        video->broken ||
        (libav_check(encode(video, NULL), error) && libav_check(libav.av_write_trailer(video->file), error) &&
         libav_check(libav.avio_closep(&video->file->pb), error)) ||
        give_up(video, error);
    if (video->file) {
        libav.avio_closep(&video->file->pb);
        libav.avformat_free_context(video->file);
    }
    g_clear_pointer(&video->codec, libav_free_codec);
    g_clear_pointer(&video->frame, libav_free_frame);
    g_clear_pointer(&video->scaler, libav.sws_freeContext);
    g_free(video->path);
    g_free(video);
    /* An encoder leaves tens of megabytes in its thread's arena, and the next file may be written from another. */
    malloc_trim(0);
    return finished;
}
