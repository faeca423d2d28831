#include "media/libav.h"

#include <dlfcn.h>

#define MOST_SD_ROWS 576

struct libav_functions libav;

static _Thread_local void *heard_context;
static _Thread_local void (*heard_callback)(void *context);

static void on_log(void *context, int level, G_GNUC_UNUSED const char *format, G_GNUC_UNUSED va_list arguments)
{
    if (context && context == heard_context && level <= AV_LOG_ERROR)
        heard_callback(context);
}

void libav_listen(void *context, void (*on_error)(void *context))
{
    heard_context = context;
    heard_callback = on_error;
    /* Each time, since GStreamer's libav plugin installs a callback of its own whenever it is loaded. */
    libav.av_log_set_callback(on_log);
}

void libav_flag_error(void *codec)
{
    *(bool *)((AVCodecContext *)codec)->opaque = true;
}

/* Returns what went wrong, or NULL. */
static gpointer load(G_GNUC_UNUSED gpointer data)
{
    /* The first brings libavcodec and libavutil. Structs keep their layout for as long as these numbers stay. */
    void *format = dlopen("libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR), RTLD_NOW);
    void *scale = format ? dlopen("libswscale.so." AV_STRINGIFY(LIBSWSCALE_VERSION_MAJOR), RTLD_NOW) : NULL;
    if (!scale)
        return g_strdup(dlerror());
#define ENTRY(name) { #name, (void **)&libav.name },
    const struct {
        const char *name;
        void **field;
    } entries[] = { LIBAV_FUNCTIONS(ENTRY) };
    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++)
        if (!(*entries[i].field = dlsym(g_str_has_prefix(entries[i].name, "sws_") ? scale : format, entries[i].name)))
            return g_strdup(dlerror());
    libav_listen(NULL, NULL);
    return NULL;
}

bool libav_load(GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *problem = g_once(&once, load, NULL);
    return !problem || fail(error, "it needs FFmpeg's libraries: %s", problem);
}

bool libav_check(int status, GError **error)
{
    if (status >= 0)
        return true;
    char text[AV_ERROR_MAX_STRING_SIZE];
    libav.av_strerror(status, text, sizeof text);
    return fail(error, "%s", text);
}

/* Untagged video follows the custom of players, as it does in GStreamer. */
static enum AVColorSpace matrix_of(const AVFrame *frame)
{
    if (frame->colorspace != AVCOL_SPC_UNSPECIFIED && frame->colorspace != AVCOL_SPC_RESERVED)
        return frame->colorspace;
    return frame->height > MOST_SD_ROWS ? AVCOL_SPC_BT709 : AVCOL_SPC_SMPTE170M;
}

bool libav_paint(SwsContext **scaler, const AVFrame *frame, cairo_surface_t *surface, GError **error)
{
    /* These flags also keep it from the vector code that writes past the end of a row. */
    *scaler = libav.sws_getCachedContext(*scaler, frame->width, frame->height, frame->format, frame->width,
                                         frame->height, AV_PIX_FMT_BGRA,
                                         SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, NULL, NULL, NULL);
    if (!*scaler)
        return fail(error, "its pixels cannot be converted");
    const int *matrix = libav.sws_getCoefficients(matrix_of(frame)), unchanged = 1 << 16;
    const bool grey = libav.av_pix_fmt_desc_get(frame->format)->nb_components < 3;
    const bool full = frame->color_range == AVCOL_RANGE_JPEG || (grey && frame->color_range != AVCOL_RANGE_MPEG);
    libav.sws_setColorspaceDetails(*scaler, matrix, full, matrix, true, 0, unchanged, unchanged);
    libav.sws_scale(*scaler, (const uint8_t *const *)frame->data, frame->linesize, 0, frame->height,
                    (uint8_t *[4]){ cairo_image_surface_get_data(surface) },
                    (int[4]){ cairo_image_surface_get_stride(surface) });
    cairo_surface_mark_dirty(surface);
    return true;
}

void libav_free_codec(AVCodecContext *codec)
{
    libav.avcodec_free_context(&codec);
}

void libav_free_frame(AVFrame *frame)
{
    libav.av_frame_free(&frame);
}

void libav_free_packet(AVPacket *packet)
{
    libav.av_packet_free(&packet);
}

void libav_free_options(AVDictionary *options)
{
    libav.av_dict_free(&options);
}
