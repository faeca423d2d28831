/* WebP, by libwebp. Of an animation, the first frame is read. */
#include "formats.h"

#include <webp/decode.h>
#include <webp/demux.h>

static bool read_first_frame(const WebPDemuxer *file, image_decoding *job)
{
    WebPChunkIterator exif;
    if (WebPDemuxGetChunk(file, "EXIF", 1, &exif))
        image_read_exif(job, exif.chunk.bytes, exif.chunk.size);
    if (!image_allocate(job, WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH), WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT)))
        return false;
    const int stride = cairo_image_surface_get_stride(job->surface);
    const size_t bytes = (size_t)stride * cairo_image_surface_get_height(job->surface);
    WebPIterator frame;
    if (!WebPDemuxGetFrame(file, 1, &frame))
        return fail(job->error, "the WebP has no frame");
    const size_t corner = (size_t)frame.y_offset * stride + (size_t)frame.x_offset * 4;
    return WebPDecodeBGRAInto(frame.fragment.bytes, frame.fragment.size, surface_row(job->surface, 0) + corner,
                              bytes - corner, stride) ||
           fail(job->error, "the file is damaged");
}

bool image_decode_webp(image_decoding *job)
{
    WebPDemuxer *file = WebPDemux(&(WebPData){ job->data, job->bytes });
    const bool decoded = file ? read_first_frame(file, job) : fail(job->error, "the file is truncated or damaged");
    WebPDemuxDelete(file);
    return decoded;
}
