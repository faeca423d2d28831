#include "media/image/formats.h"
#include "util/files.h"

#include <errno.h>
#include <libexif/exif-data.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_FILE_BYTES G_MAXINT32
#define EXIF_HEADER "Exif\0\0"
#define EXIF_HEADER_BYTES (sizeof EXIF_HEADER - 1)

static bool has_extension(const char *path, const char *const *extensions)
{
    g_autofree char *extension = g_ascii_strdown(file_extension(path), -1);
    return g_strv_contains(extensions, extension);
}

bool image_is_named(const char *path)
{
    /* HEIC is not decoded. It counts, so that a folder from a phone does not lose its photos without a word. */
    return has_extension(path, (const char *[]){ ".heic", ".heif", ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp",
                                                 ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm", ".pnm", NULL });
}

bool image_is_writable(const char *path)
{
    return has_extension(path, (const char *[]){ ".jpg", ".jpeg", ".png", NULL });
}

bool image_allocate(image_decoding *job, int64_t width, int64_t height)
{
    if (MAX(width, height) >= ABR_MAX_FRAME_SIDE || width * height > job->most_pixels)
        return fail(job->error,
                    "the picture is %" G_GINT64_FORMAT "x%" G_GINT64_FORMAT ": the limit is %" G_GINT64_FORMAT
                    " pixels, and %d a side",
                    width, height, job->most_pixels, ABR_MAX_FRAME_SIDE - 1);
    if (width < 1 || height < 1)
        return fail(job->error, "the picture has no pixels");
    job->surface = surface_create((int)width, (int)height, job->error);
    return job->surface;
}

void image_read_exif(image_decoding *job, const uint8_t *exif, size_t bytes)
{
    g_autoptr(GByteArray) block = g_byte_array_new();
    if (bytes < EXIF_HEADER_BYTES || memcmp(exif, EXIF_HEADER, EXIF_HEADER_BYTES) != 0)
        g_byte_array_append(block, (const guint8 *)EXIF_HEADER, EXIF_HEADER_BYTES);
    g_byte_array_append(block, exif, (guint)MIN(bytes, G_MAXUINT16));
    ExifData *tags = exif_data_new_from_data(block->data, block->len);
    const ExifEntry *entry = tags ? exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    /* Loading has turned a number of any other width into a short. */
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= sizeof(ExifShort))
        job->orientation = exif_get_short(entry->data, exif_data_get_byte_order(tags));
    exif_data_unref(tags);
}

static bool decode_as_stored(image_decoding *job)
{
    static const struct {
        size_t at;
        const char *signature;
        bool (*decode)(image_decoding *job);
    } formats[] = {
        { 0, "\xff\xd8\xff", image_decode_jpeg }, { 0, "\x89PNG", image_decode_png }, { 0, "II", image_decode_tiff },
        { 0, "MM", image_decode_tiff },           { 8, "WEBP", image_decode_webp },   { 0, "BM", image_decode_bitmap },
        { 0, "P1", image_decode_bitmap },         { 0, "P2", image_decode_bitmap },   { 0, "P3", image_decode_bitmap },
        { 0, "P4", image_decode_bitmap },         { 0, "P5", image_decode_bitmap },   { 0, "P6", image_decode_bitmap },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const size_t at = formats[i].at, length = strlen(formats[i].signature);
        if (job->bytes >= at + length && memcmp(job->data + at, formats[i].signature, length) == 0)
            return formats[i].decode(job);
    }
    return fail(job->error, "not an image that can be decoded: those are JPEG, PNG, TIFF, WebP, BMP and PNM");
}

static bool check_bytes(size_t bytes, GError **error)
{
    return bytes <= MOST_FILE_BYTES || fail(error, "it is larger than the limit for an image, 2 GiB");
}

cairo_surface_t *image_decode(const void *data, size_t bytes, int64_t most_pixels, GError **error)
{
    static const GstVideoOrientationMethod turns[] = {
        [2] = GST_VIDEO_ORIENTATION_HORIZ, GST_VIDEO_ORIENTATION_180, GST_VIDEO_ORIENTATION_VERT,
        GST_VIDEO_ORIENTATION_UL_LR,       GST_VIDEO_ORIENTATION_90R, GST_VIDEO_ORIENTATION_UR_LL,
        GST_VIDEO_ORIENTATION_90L,
    };
    image_decoding job = { data, bytes, most_pixels, .error = error };
    const bool decoded = check_bytes(bytes, error) && decode_as_stored(&job);
    g_autoptr(cairo_surface_t) stored = job.surface;
    if (!decoded)
        return NULL;
    cairo_surface_mark_dirty(stored);
    return surface_turn(stored, turns[(size_t)job.orientation < G_N_ELEMENTS(turns) ? job.orientation : 1],
                        surface_create, error);
}

cairo_surface_t *image_read(const char *path, GError **error)
{
    struct stat status;
    g_autofree char *data = NULL;
    size_t bytes;
    if (stat(path, &status) == 0 && !check_bytes((size_t)status.st_size, error))
        return NULL;
    if (g_file_get_contents(path, &data, &bytes, NULL))
        return image_decode(data, bytes, IMAGE_MOST_PIXELS, error);
    fail(error, "%s", g_strerror(errno));
    return NULL;
}

bool image_write(const char *path, cairo_surface_t *surface, GError **error)
{
    FILE *file = output_open(path, IMAGE_MARK, error);
    if (!file)
        return false;
    cairo_surface_flush(surface);
    g_autoptr(GError) fault = NULL;
    const bool png = has_extension(path, (const char *[]){ ".png", NULL });
    const bool encoded = (png ? image_encode_png : image_encode_jpeg)(file, surface, &fault);
    return output_close(file, path, error) && (encoded || fail(error, "cannot write %s: %s", path, fault->message));
}
