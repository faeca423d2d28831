/* BMP and PNM, which have no library of their own, by libavcodec. */
#include "formats.h"
#include "media/libav.h"

#include <string.h>

bool image_decode_bitmap(image_decoding *job)
{
    if (!libav_load(job->error))
        return false;
    const AVCodec *kind = libav.avcodec_find_decoder(job->data[0] == 'B' ? AV_CODEC_ID_BMP : AV_CODEC_ID_PPM);
    g_autoptr(AVCodecContext) codec = libav.avcodec_alloc_context3(kind);
    g_autoptr(AVPacket) packet = libav.av_packet_alloc();
    g_autoptr(AVFrame) frame = libav.av_frame_alloc();
    if (!codec || !packet || !frame || libav.av_new_packet(packet, (int)job->bytes) < 0)
        return fail(job->error, "out of memory");
    memcpy(packet->data, job->data, job->bytes);
    codec->max_pixels = job->most_pixels;
    if (libav.avcodec_open2(codec, kind, NULL) < 0 || libav.avcodec_send_packet(codec, packet) < 0 ||
        libav.avcodec_receive_frame(codec, frame) < 0)
        return fail(job->error, "the file is truncated, damaged, or past the limit of %" G_GINT64_FORMAT " pixels",
                    job->most_pixels);
    g_autoptr(SwsContext) scaler = NULL;
    return image_allocate(job, frame->width, frame->height) && libav_paint(&scaler, frame, job->surface, job->error);
}
