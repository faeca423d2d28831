#include "container.h"

#include <gst/tag/tag.h>
#include <string.h>

typedef struct {
    const guint8 *data;
    size_t size;
} bytes;

#define HAS(file, at, literal) has(file, at, literal, sizeof(literal) - 1)

static bool has(bytes file, size_t at, const char *text, size_t length)
{
    return at <= file.size && length <= file.size - at && memcmp(file.data + at, text, length) == 0;
}

static guint64 big_endian(bytes file, size_t at, size_t length)
{
    guint64 number = 0;
    for (size_t i = 0; i < length; i++)
        number = number << 8 | file.data[at + i];
    return number;
}

static guint32 little_endian_32(bytes file, size_t at)
{
    return GUINT32_SWAP_LE_BE((guint32)big_endian(file, at, 4));
}

static bool avi_is_truncated(bytes file)
{
    /* A long one is several RIFF chunks, end to end. */
    size_t at = 0;
    while (HAS(file, at, "RIFF") && file.size - at >= 8) {
        const size_t size = little_endian_32(file, at + 4);
        if (size > file.size - at - 8)
            return size != G_MAXUINT32; /* A writer that cannot seek leaves that in place of the size. */
        at += 8 + size + size % 2;
    }
    return false;
}

static bool mp4_is_truncated(bytes file)
{
    for (size_t at = 0; file.size - at >= 16;) {
        guint64 size = big_endian(file, at, 4);
        if (size == 1)
            size = big_endian(file, at + 8, 8);
        if (size < 8)
            break; /* 0 means to the end of the file. */
        /* Some phones append notes that are no box at all. */
        if (size > file.size - at)
            return HAS(file, at + 4, "mdat") || HAS(file, at + 4, "moov") || HAS(file, at + 4, "moof");
        at += size;
    }
    return false;
}

static bool matroska_is_truncated(bytes file)
{
    /* The header and the segment: each a four-byte name, then a size whose leading zeros count its further bytes. */
    size_t at = 0;
    for (int element = 0; element < 2; element++) {
        if (file.size - at < 12)
            return true;
        const size_t length = 9 - g_bit_storage(file.data[at + 4]);
        const guint64 unknown = (G_GUINT64_CONSTANT(1) << 7 * length) - 1;
        const guint64 size = big_endian(file, at + 4, length) & unknown;
        at += 4 + length;
        if (size == unknown || size > file.size - at)
            return size != unknown;
        at += size;
    }
    return false;
}

static bool png_is_truncated(bytes file)
{
    for (size_t at = 8; at + 12 <= file.size; at += 12 + big_endian(file, at, 4))
        if (HAS(file, at + 4, "IEND"))
            return false;
    return true;
}

static bool pnm_is_truncated(bytes file)
{
    g_autoptr(GRegex) header =
        g_regex_new("^P[56]((?:\\s|#.*)+)(\\d{1,9})(?1)(\\d{1,9})(?1)(\\d{1,9})\\s", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match_full(header, (const char *)file.data, MIN(file.size, 4096), 0, 0, &match, NULL))
        return false;
    guint64 numbers[3]; /* The width, the height and the largest value. */
    int start, end;
    for (int i = 0; i < 3; i++) {
        g_match_info_fetch_pos(match, 2 + i, &start, &end);
        numbers[i] = g_ascii_strtoull((const char *)file.data + start, NULL, 10);
    }
    const guint64 pixel_size = (HAS(file, 0, "P6") ? 3 : 1) * (numbers[2] > 255 ? 2 : 1);
    return numbers[0] * numbers[1] * pixel_size > file.size - end - 1;
}

static void read_orientation(const guint8 *exif, size_t size, GstVideoOrientationMethod *orientation)
{
    g_autoptr(GstBuffer) buffer = gst_buffer_new_memdup(exif, size);
    g_autoptr(GstTagList) tags = gst_tag_list_from_exif_buffer_with_tiff_header(buffer);
    if (tags)
        gst_video_orientation_from_tag(tags, orientation);
}

static container_facts examine_jpeg(bytes file)
{
    container_facts facts = { 0 };
    /* The segments before the scan are stepped over, because a thumbnail among them has an end marker of its own. */
    size_t at = 2;
    while (HAS(file, at, "\xff") && !HAS(file, at, "\xff\xda") && file.size - at >= 4) {
        const size_t size = HAS(file, at, "\xff\xff") ? 1 : 2 + big_endian(file, at + 2, 2);
        if (size > file.size - at)
            return (container_facts){ .truncated = true };
        if (HAS(file, at, "\xff\xe1") && size > 10 && HAS(file, at + 4, "Exif\0\0"))
            read_orientation(file.data + at + 10, size - 10, &facts.orientation);
        at += size;
    }
    facts.truncated = !memmem(file.data + at, file.size - at, "\xff\xd9", 2);
    return facts;
}

static bool is_truncated(bytes file)
{
    if (HAS(file, 0, "RIFF"))
        return avi_is_truncated(file);
    if (HAS(file, 4, "ftyp") || HAS(file, 4, "moov"))
        return mp4_is_truncated(file);
    if (HAS(file, 0, "\x1a\x45\xdf\xa3"))
        return matroska_is_truncated(file);
    if (HAS(file, 0, "\x89PNG"))
        return png_is_truncated(file);
    if (HAS(file, 0, "P5") || HAS(file, 0, "P6"))
        return pnm_is_truncated(file);
    return HAS(file, 0, "BM") && file.size >= 6 && little_endian_32(file, 2) > file.size;
}

container_facts container_examine(const char *path)
{
    /* Opening a pipe would take its writer away from the decoder. */
    g_autoptr(GMappedFile) map =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    if (!map)
        return (container_facts){ 0 };
    const bytes file = { (const guint8 *)g_mapped_file_get_contents(map), g_mapped_file_get_length(map) };
    return HAS(file, 0, "\xff\xd8") ? examine_jpeg(file) : (container_facts){ .truncated = is_truncated(file) };
}
