#include "source.h"

#include "live/await.h"
#include "live/feed.h"
#include "media/pinned.h"
#include "util/files.h"
#include "util/secrets.h"

#include <errno.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#define PIPELINE_PREFIX "gst:"

struct source {
    const options *opts;
    char *text; /* As valid UTF-8. */
    GPtrArray *files;
    bool images, folder, live;
    decoder *video; /* One of these two, until it ends. */
    feed *camera;
    int64_t next_index, frame_limit;
    _Atomic int64_t length;
};

static bool is_image(const char *path)
{
    static const char *const extensions[] = { ".jpg",  ".jpeg", ".png", ".bmp", ".tif", ".tiff",
                                              ".webp", ".ppm",  ".pgm", ".pbm", ".pnm", NULL };
    g_autofree char *extension = g_ascii_strdown(file_extension(path), -1);
    return g_strv_contains(extensions, extension);
}

static int compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool list_folder(source *src, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return false;
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        /* macOS leaves a hidden ._NAME.jpg, which is no image, beside each one that it copies. */
        if (name[0] != '.' && is_image(name) && !g_file_test(file, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(src->files, g_steal_pointer(&file));
    }
    g_ptr_array_sort(src->files, compare_paths);
    return src->files->len > 0 || fail(error, "the folder holds no images");
}

static bool open_video(source *src, decoder_kind kind, const char *location, int threads, GError **error)
{
    const decoder_recipe recipe = { kind, location, src->opts->bayer, threads, src->opts->rtsp_transport };
    if (kind != DECODE_DEVICE) {
        src->video = decoder_open(&recipe, error);
        if (!src->video)
            return false;
        decoder_list_files(src->video, src->files);
        if (!decoder_is_live(src->video))
            return true;
    }
    src->live = true;
    src->camera = feed_create(&recipe, &src->opts->patience, g_steal_pointer(&src->video));
    return true;
}

static bool open_path(source *src, const char *path, int threads, GError **error)
{
    /* These are cameras even while they are unplugged. */
    if (g_str_has_prefix(path, "/dev/video") || g_str_has_prefix(path, "/dev/v4l/"))
        return open_video(src, DECODE_DEVICE, path, threads, error);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail(error, "%s", g_strerror(errno));
    if (S_ISREG(status.st_mode) && status.st_size == 0)
        return fail(error, "the file is empty");
    src->folder = S_ISDIR(status.st_mode);
    src->images = src->folder || is_image(path);
    if (src->folder)
        return list_folder(src, path, error);
    if (src->images) {
        g_ptr_array_add(src->files, g_strdup(path));
        return true;
    }
    const decoder_kind kind = S_ISCHR(status.st_mode)    ? DECODE_DEVICE
                              : S_ISFIFO(status.st_mode) ? DECODE_FIFO
                                                         : DECODE_VIDEO;
    return open_video(src, kind, path, threads, error);
}

bool source_looks_remote(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1), *masked = secrets_mask(valid);
    return text[0] != '/' && text[0] != '.' &&
           (strstr(text, ":/") || g_str_has_prefix(text, PIPELINE_PREFIX) || !g_str_equal(valid, masked));
}

static bool open_text(source *src, const char *text, int threads, GError **error)
{
    if (g_file_test(text, G_FILE_TEST_EXISTS))
        return open_path(src, text, threads, error);
    if (g_str_has_prefix(text, PIPELINE_PREFIX))
        return open_video(src, DECODE_PIPELINE, text + strlen(PIPELINE_PREFIX), threads, error);
    if (!strstr(text, "://") || !gst_uri_is_valid(text))
        return source_looks_remote(text) ? fail(error, "there is no such file, and a URI must begin as rtsp:// does")
                                         : open_path(src, text, threads, error);
    g_autofree char *path = g_filename_from_uri(text, NULL, NULL);
    return path ? open_path(src, path, threads, error) : open_video(src, DECODE_URI, text, threads, error);
}

static void hide_passwords(const source *src, GError **error)
{
    if (!error || !*error)
        return;
    g_autofree char *said = (*error)->message;
    (*error)->message = secrets_scrub(said, src->text);
}

void source_hang_up(source *src)
{
    g_clear_pointer(&src->video, decoder_close);
    g_clear_pointer(&src->camera, feed_destroy);
}

source *source_open(const char *text, const options *opts, int decoder_threads, GError **error)
{
    source *src = g_new0(source, 1);
    src->files = g_ptr_array_new_with_free_func(g_free);
    src->opts = opts;
    src->text = g_utf8_make_valid(text, -1);
    src->frame_limit = opts->frames ? opts->frames : G_MAXINT64;
    if (!open_text(src, text, decoder_threads, error)) {
        hide_passwords(src, error);
        source_close(src);
        return NULL;
    }
    if (src->images)
        src->frame_limit = MIN(src->frame_limit, src->files->len);
    src->length = src->images || opts->frames ? src->frame_limit : -1;
    return src;
}

void source_close(source *src)
{
    if (!src)
        return;
    source_hang_up(src);
    g_free(src->text);
    g_ptr_array_unref(src->files);
    g_free(src);
}

bool source_is_live(const source *src)
{
    return src->live;
}

bool source_has_images(const source *src)
{
    return src->images;
}

const GPtrArray *source_files(const source *src)
{
    return src->files;
}

int64_t source_length(const source *src)
{
    return src->length;
}

static picture *next_image(source *src, GCancellable *stop, GError **error)
{
    const char *path = src->files->pdata[src->next_index];
    g_autoptr(decoder) dec = decoder_open(&(decoder_recipe){ DECODE_IMAGE, path, .bayer = src->opts->bayer }, error);
    picture *pic = dec ? decoder_next(dec, NEVER, stop, error) : NULL;
    if (pic) {
        pic->file = path;
        /* The driver would make this copy too, but while the device waits. */
        if (pinning_is_on())
            picture_detach(pic);
    } else if (src->folder) {
        g_prefix_error(error, "%s: ", strrchr(path, '/') + 1);
    }
    return pic;
}

static void end_here(source *src, GError **error)
{
    src->length = src->frame_limit = src->next_index;
    if (src->next_index > 0)
        g_prefix_error(error, "broke off after %" G_GINT64_FORMAT " frames: ", src->next_index);
}

static picture *next_frame(source *src, GCancellable *stop, GError **error)
{
    picture *pic = decoder_next(src->video, NEVER, stop, error);
    if (!pic) {
        end_here(src, error);
    } else if (src->next_index == 0) {
        const int64_t length = llround(decoder_duration_ns(src->video) / 1e9 * pic->rate_hz);
        if (length > 0)
            src->length = MIN(length, src->frame_limit);
    }
    return pic;
}

static picture *next_live_frame(source *src, GCancellable *stop, GError **error)
{
    GError *fault = NULL;
    picture *pic = feed_next(src->camera, stop, &fault);
    if (pic) {
        pic->missed = MIN(pic->missed, src->frame_limit - src->next_index - 1);
        src->next_index += pic->missed;
    } else if (!fault || !failure_is_outage(fault)) {
        end_here(src, &fault);
    }
    if (fault)
        g_propagate_error(error, fault);
    return pic;
}

picture *source_next(source *src, GCancellable *stop, GError **error)
{
    if (src->next_index >= src->frame_limit || g_cancellable_is_cancelled(stop)) {
        source_hang_up(src);
        return NULL;
    }
    picture *pic = (src->images ? next_image : src->live ? next_live_frame : next_frame)(src, stop, error);
    if (pic)
        pic->index = src->next_index;
    src->next_index += pic || src->images;
    hide_passwords(src, error);
    /* On this thread, since closing can hang; and for the same reason, only once any error has been told. */
    if (!pic && src->next_index >= src->frame_limit && !(error && *error))
        source_hang_up(src);
    return pic;
}
