/* BMP and PNM, which have no library of their own, by libavcodec. */
#include "formats.h"
#include "media/libav.h"

#include <libavutil/intreadwrite.h>
#include <string.h>

#define BMP_SIZE_AT 2
#define BMP_COMPRESSION_AT 30

static bool is_run_length_coded(const image_decoding *job)
{
    const guint32 compression = job->bytes >= BMP_COMPRESSION_AT + 4 ? AV_RL32(job->data + BMP_COMPRESSION_AT) : 0;
    return compression == 1 || compression == 2;
}

bool image_decode_bitmap(image_decoding *job)
{
    if (!libav_load(job->error))
        return false;
    const bool bmp = job->data[0] == 'B';
    const AVCodec *kind = libav.avcodec_find_decoder(bmp ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
    g_autoptr(AVCodecContext) codec = libav.avcodec_alloc_context3(kind);
    g_autoptr(AVPacket) packet = libav.av_packet_alloc();
    g_autoptr(AVFrame) frame = libav.av_frame_alloc();
    if (!codec || !packet || !frame || libav.av_new_packet(packet, (int)job->bytes) < 0)
        return fail(job->error, "out of memory");
    memcpy(packet->data, job->data, job->bytes);
    codec->max_pixels = job->most_pixels;
    /* Writers get a BMP's own size wrong, so it counts only where nothing else shows a cut. Otherwise the decoder tells
     * of one, but only in its log if it can guess at what is missing. */
    const bool runs = bmp && is_run_length_coded(job);
    bool faulty = runs && AV_RL32(job->data + BMP_SIZE_AT) > job->bytes;
    if (bmp)
        AV_WL32(packet->data + BMP_SIZE_AT, job->bytes); /* At worst, into the packet's padding. */
    codec->opaque = &faulty;
    libav_listen(runs ? NULL : codec, libav_flag_error);
    const bool decoded = libav.avcodec_open2(codec, kind, NULL) >= 0 && libav.avcodec_send_packet(codec, packet) >= 0 &&
                         libav.avcodec_receive_frame(codec, frame) >= 0;
    libav_listen(NULL, NULL);
    if (!decoded || faulty)
        return fail(job->error, "the file is truncated, damaged, or past the limit of %" G_GINT64_FORMAT " pixels",
                    job->most_pixels);
    g_autoptr(SwsContext) scaler = NULL;
    return image_allocate(job, frame->width, frame->height) && libav_paint(&scaler, frame, job->surface, job->error);
}
