#include "save.h"

#include "media/draw.h"
#include "media/image.h"
#include "media/video/writer.h"
#include "util/files.h"

typedef enum { SAVE_FOLDER, SAVE_IMAGE, SAVE_VIDEO } save_kind;

struct saver {
    const options *opts;
    const char *path;
    save_kind kind;
    int count;
    video_writer **videos;
    annotated *last;         /* For SAVE_IMAGE, until its camera ends. */
    cairo_surface_t **drawn; /* And from then on. */
};

static save_kind kind_of(const char *path)
{
    return image_is_writable(path) ? SAVE_IMAGE : video_is_writable(path) ? SAVE_VIDEO : SAVE_FOLDER;
}

/* Where a camera's picture goes. `image` is the still image that it came from, or NULL. */
static char *target_path(const saver *save, int camera, const char *image)
{
    const int number = save->opts->camera_numbers[camera];
    if (save->kind == SAVE_IMAGE || (save->kind == SAVE_VIDEO && save->opts->cameras->len == 1))
        return g_strdup(save->path);
    if (save->kind == SAVE_VIDEO) {
        const char *extension = file_extension(save->path);
        return g_strdup_printf("%.*s-%d%s", (int)(extension - save->path), save->path, number, extension);
    }
    if (!image)
        return g_strdup_printf("%s/camera-%d.mp4", save->path, number);
    g_autofree char *name = g_path_get_basename(image);
    return g_strdup_printf("%s/camera-%d/%s%s", save->path, number, name, kind_of(name) == SAVE_IMAGE ? "" : ".png");
}

static bool make_parent(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return file_make_folder(folder, error);
}

static bool prepare_targets(const saver *save, int camera, const source *src, GError **error)
{
    const GPtrArray *images = save->kind == SAVE_FOLDER ? source_images(src) : NULL;
    g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < (images ? images->len : 1); i++) {
        char *path = target_path(save, camera, images ? images->pdata[i] : NULL);
        if (!g_hash_table_add(taken, path))
            return fail_usage(error, "--save would write two images to %s", path);
        /* The folders come first: until they exist, a path through ".." leads nowhere. */
        if ((i == 0 && !make_parent(path, error)) ||
            !output_check(path, kind_of(path) == SAVE_IMAGE ? IMAGE_MARK : VIDEO_MARK, error))
            return false;
    }
    return true;
}

saver *saver_create(const options *opts, source *const *sources, int count, GError **error)
{
    const char *path = opts->save;
    saver *save = g_new(saver, 1);
    *save = (saver){ opts,
                     path,
                     .kind = g_file_test(path, G_FILE_TEST_IS_DIR) ? SAVE_FOLDER : kind_of(path),
                     .count = count,
                     .videos = g_new0(video_writer *, count),
                     .last = g_new0(annotated, count),
                     .drawn = g_new0(cairo_surface_t *, count) };
    for (int camera = 0; camera < count; camera++) {
        if (sources[camera] && !prepare_targets(save, camera, sources[camera], error)) {
            saver_finish(save, NULL);
            return NULL;
        }
    }
    return save;
}

static void annotated_clear(annotated *item)
{
    g_clear_pointer(&item->picture, picture_unref);
    g_clear_pointer(&item->detections, abr_detections_unref);
}

static video_writer *open_video(const saver *save, int camera, const char *path, cairo_surface_t *first,
                                const picture *pic, GError **error)
{
    const double most_hz = options_for_camera(save->opts->rates_hz, save->opts->camera_numbers[camera]);
    const bool thinned = most_hz && !pic->file && (!pic->rate_hz || most_hz < pic->rate_hz);
    const bool steady = pic->file || (pic->rate_hz && !pic->capture_ns && !thinned);
    return video_writer_open(path, first, thinned ? most_hz : pic->rate_hz, steady, error);
}

bool saver_add(saver *save, int camera, picture *pic, abr_detections *found, GError **error)
{
    if (save->kind == SAVE_IMAGE) {
        annotated_clear(&save->last[camera]);
        save->last[camera] = (annotated){ picture_ref(pic), abr_detections_ref(found), save->opts->show_changes };
        return true;
    }
    g_autoptr(cairo_surface_t) surface = draw_picture(&(annotated){ pic, found, save->opts->show_changes }, error);
    if (!surface)
        return false;
    g_autofree char *path = target_path(save, camera, pic->file);
    if (kind_of(path) == SAVE_IMAGE)
        return image_write(path, surface, error);
    video_writer **video = &save->videos[camera];
    if (!*video)
        *video = open_video(save, camera, path, surface, pic, error);
    return *video && video_writer_add(*video, surface, pic->pts_ns, error);
}

bool saver_end_camera(saver *save, int camera, GError **error)
{
    annotated *last = &save->last[camera];
    if (!last->picture)
        return !save->videos[camera] || video_writer_finish(g_steal_pointer(&save->videos[camera]), error);
    save->drawn[camera] = save->count == 1 ? draw_picture(last, error) : draw_tile(last, save->count, error);
    annotated_clear(last);
    return save->drawn[camera];
}

static bool write_last_pictures(const saver *save, GError **error)
{
    g_autoptr(cairo_surface_t) surface = save->count == 1
                                             ? cairo_surface_reference(save->drawn[0])
                                             : draw_mosaic(save->drawn, save->opts->camera_numbers, save->count, error);
    return surface && image_write(save->path, surface, error);
}

bool saver_finish(saver *save, GError **error)
{
    if (!save)
        return true;
    bool finished = true, any_drawn = false;
    for (int camera = 0; camera < save->count; camera++) {
        finished &= saver_end_camera(save, camera, finished ? error : NULL);
        any_drawn |= save->drawn[camera] != NULL;
    }
    finished = finished && (!any_drawn || write_last_pictures(save, error));
    for (int camera = 0; camera < save->count; camera++)
        g_clear_pointer(&save->drawn[camera], cairo_surface_destroy);
    g_free(save->videos);
    g_free(save->last);
    g_free(save->drawn);
    g_free(save);
    return finished;
}
