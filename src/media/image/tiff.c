/* The first page of a TIFF or a BigTIFF, by libtiff. */
#include "formats.h"

#include <string.h>
#include <tiffio.h>

#define MESSAGE_BYTES 1024 /* What TIFFRGBAImageBegin() may write. */

typedef struct {
    const image_decoding *job;
    toff_t at;
} cursor;

/* libtiff has one handler for the process. This is the first error on each thread. */
static _Thread_local char first_error[MESSAGE_BYTES];

G_GNUC_PRINTF(2, 0) static void on_error(G_GNUC_UNUSED const char *module, const char *format, va_list arguments)
{
    if (!*first_error)
        g_vsnprintf(first_error, sizeof first_error, format, arguments);
}

static gpointer install_handlers(G_GNUC_UNUSED gpointer data)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
    return NULL;
}

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted)
{
    cursor *file = handle;
    const size_t at = MIN(file->at, file->job->bytes), bytes = MIN((size_t)wanted, file->job->bytes - at);
    memcpy(to, file->job->data + at, bytes);
    file->at += bytes;
    return (tmsize_t)bytes;
}

static toff_t count_bytes(thandle_t handle)
{
    return ((cursor *)handle)->job->bytes;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence)
{
    cursor *file = handle;
    return file->at = offset + (whence == SEEK_CUR ? file->at : whence == SEEK_END ? file->job->bytes : 0);
}

static int close_nothing(G_GNUC_UNUSED thandle_t handle)
{
    return 0;
}

/* Unless it can map the file, libtiff 4.5 refuses uncompressed tiles whose size is no multiple of 1024 bytes. */
static int map(thandle_t handle, void **data, toff_t *bytes)
{
    *data = (void *)((cursor *)handle)->job->data;
    *bytes = count_bytes(handle);
    return 1;
}

static bool fail_to_read(image_decoding *job)
{
    return fail(job->error, "the TIFF cannot be read: %s", *first_error ? first_error : "it is truncated or damaged");
}

static _Thread_local tileContigRoutine put_tile;

/* libtiff misjudges the step between rows in a grey tile that passes the picture's edge, so it gets one at a time. */
static void put_rows(TIFFRGBAImage *image, uint32_t *to, uint32_t x, uint32_t y, uint32_t width, uint32_t height,
                     G_GNUC_UNUSED int32_t from_skew, int32_t to_skew, unsigned char *from)
{
    const ptrdiff_t from_step = TIFFTileRowSize(image->tif), to_step = (ptrdiff_t)width + to_skew;
    for (uint32_t row = 0; row < height; row++)
        put_tile(image, to + row * to_step, x, y + row, width, 1, 0, 0, from + row * from_step);
}

static bool read_pixels(TIFFRGBAImage *image, image_decoding *job)
{
    if (!image_allocate(job, image->width, image->height))
        return false;
    /* libtiff can only mirror, so the rows are taken as they are stored. */
    job->orientation = image->req_orientation = image->orientation;
    if (TIFFIsTiled(image->tif) && image->isContig && image->photometric <= PHOTOMETRIC_MINISBLACK) {
        put_tile = image->put.contig;
        image->put.contig = put_rows;
    }
    uint32_t *pixels = (uint32_t *)surface_row(job->surface, 0);
    if (!TIFFRGBAImageGet(image, pixels, image->width, image->height))
        return fail_to_read(job);
    for (size_t i = 0; i < (size_t)image->width * image->height; i++)
        pixels[i] = GUINT32_SWAP_LE_BE(pixels[i]) >> 8; /* From ABGR to xRGB. */
    return true;
}

bool image_decode_tiff(image_decoding *job)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, install_handlers, NULL);
    *first_error = '\0';
    cursor file = { job, 0 };
    TIFF *tiff = TIFFClientOpen("", "r", &file, read_bytes, read_bytes, seek, close_nothing, count_bytes, map, NULL);
    if (!tiff)
        return fail_to_read(job);
    TIFFRGBAImage image;
    /* A tile may be larger than its picture, and takes memory of its own. */
    const bool begun = (!TIFFIsTiled(tiff) || TIFFTileSize64(tiff) / 8 <= (uint64_t)job->most_pixels) &&
                       TIFFRGBAImageBegin(&image, tiff, TRUE, first_error);
    const bool decoded = begun ? read_pixels(&image, job) : fail_to_read(job);
    if (begun)
        TIFFRGBAImageEnd(&image);
    TIFFClose(tiff);
    return decoded;
}
