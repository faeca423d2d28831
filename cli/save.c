#include "save.h"

#include "draw.h"
#include "encoder.h"
#include "util/files.h"

struct saver {
    char *path;
    encoder_kind kind; /* ENCODE_NOTHING for a folder. */
    bool show_changes;
    int count;
    const int *numbers;
    bool alone; /* No other camera is listed, even for another shard. */
    encoder **videos;
    annotated *last; /* Kept if `path` is a picture. */
};

/* Where a camera's picture goes. `image` is the still image that it came from, or NULL. */
static char *target_path(const saver *save, int camera, const char *image)
{
    const int number = save->numbers[camera];
    if (save->kind == ENCODE_IMAGE || (save->kind == ENCODE_VIDEO && save->alone))
        return g_strdup(save->path);
    if (save->kind == ENCODE_VIDEO) {
        const char *extension = file_extension(save->path);
        return g_strdup_printf("%.*s-%d%s", (int)(extension - save->path), save->path, number, extension);
    }
    if (!image)
        return g_strdup_printf("%s/camera-%d.mp4", save->path, number);
    g_autofree char *name = g_path_get_basename(image);
    return g_strdup_printf("%s/camera-%d/%s%s", save->path, number, name,
                           encoder_kind_of(name) == ENCODE_IMAGE ? "" : ".png");
}

static bool make_parent(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    return file_make_folder(folder, error);
}

static GHashTable *identify_files(source *const *sources, int count)
{
    GHashTable *identities = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int camera = 0; camera < count; camera++) {
        const GPtrArray *files = sources[camera] ? source_files(sources[camera]) : NULL;
        for (guint i = 0; files && i < files->len; i++) {
            char *identity = file_identity(files->pdata[i]);
            if (identity)
                g_hash_table_add(identities, identity);
        }
    }
    return identities;
}

static bool prepare_targets(const saver *save, int camera, const source *src, GHashTable *read, GError **error)
{
    const GPtrArray *images = source_has_images(src) ? source_files(src) : NULL;
    for (guint i = 0; i < (images ? images->len : 1); i++) {
        g_autofree char *path = target_path(save, camera, images ? images->pdata[i] : NULL);
        /* The folders come first: until they exist, a path through ".." leads nowhere. */
        if (i == 0 && !make_parent(path, error))
            return false;
        g_autofree char *identity = file_identity(path);
        if (identity && g_hash_table_contains(read, identity))
            return fail_usage(error, "--save would overwrite %s, which is a source", path);
    }
    return true;
}

saver *saver_create(const options *opts, source *const *sources, int count, GError **error)
{
    const char *path = opts->save;
    saver *save = g_new(saver, 1);
    *save = (saver){ .path = g_strdup(path),
                     .kind = g_file_test(path, G_FILE_TEST_IS_DIR) ? ENCODE_NOTHING : encoder_kind_of(path),
                     .show_changes = opts->show_changes,
                     .numbers = opts->camera_numbers,
                     .alone = opts->listed_cameras == 1,
                     .count = count,
                     .videos = g_new0(encoder *, count),
                     .last = g_new0(annotated, count) };
    g_autoptr(GHashTable) read = identify_files(sources, count);
    for (int camera = 0; camera < count; camera++) {
        if (sources[camera] && !prepare_targets(save, camera, sources[camera], read, error)) {
            saver_finish(save, NULL);
            return NULL;
        }
    }
    return save;
}

static void annotated_clear(annotated *item)
{
    g_clear_pointer(&item->picture, picture_unref);
    g_clear_pointer(&item->result, abr_result_unref);
    g_clear_pointer(&item->findings, g_array_unref);
}

bool saver_add(saver *save, int camera, picture *pic, abr_result *result, GArray *findings, GError **error)
{
    if (save->kind == ENCODE_IMAGE) {
        annotated_clear(&save->last[camera]);
        save->last[camera] = (annotated){ picture_ref(pic), result ? abr_result_ref(result) : NULL,
                                          g_array_ref(findings), save->show_changes };
        return true;
    }
    g_autoptr(cairo_surface_t) surface = draw_picture(&(annotated){ pic, result, findings, save->show_changes }, error);
    if (!surface)
        return false;
    g_autofree char *path = target_path(save, camera, pic->file);
    if (encoder_kind_of(path) == ENCODE_IMAGE)
        return encoder_write_image(path, surface, error);
    encoder **video = &save->videos[camera];
    if (!*video)
        *video = encoder_open(path, surface, pic->rate_hz, error);
    return *video && encoder_write(*video, surface, pic->pts_ns, error);
}

static bool write_last_pictures(const saver *save, GError **error)
{
    bool any = false;
    for (int camera = 0; camera < save->count; camera++)
        any |= save->last[camera].picture != NULL;
    if (!any)
        return true;
    g_autoptr(cairo_surface_t) surface =
        save->count == 1 ? draw_picture(save->last, error) : draw_mosaic(save->last, save->numbers, save->count, error);
    return surface && encoder_write_image(save->path, surface, error);
}

bool saver_finish(saver *save, GError **error)
{
    if (!save)
        return true;
    bool finished = write_last_pictures(save, error);
    for (int camera = 0; camera < save->count; camera++) {
        if (save->videos[camera] && !encoder_finish(save->videos[camera], finished ? error : NULL))
            finished = false;
        annotated_clear(&save->last[camera]);
    }
    g_free(save->videos);
    g_free(save->last);
    g_free(save->path);
    g_free(save);
    return finished;
}
