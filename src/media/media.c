/* The public calls of media.h. */
#include "media/draw.h"
#include "media/image.h"
#include "pipeline/detections.h"

/* Takes `surface`, which is NULL if `error` is set. */
static abr_image *from_surface(cairo_surface_t *surface, const GError *error, abr_error *err)
{
    if (!surface) {
        fail_public(err, error, error->message);
        return NULL;
    }
    gst_init(NULL, NULL);
    abr_image *image = picture_from_surface(surface);
    cairo_surface_destroy(surface);
    return image;
}

abr_image *abr_image_read(const char *path, abr_error *err)
{
    g_autoptr(GError) error = NULL;
    cairo_surface_t *surface = image_read(path, &error);
    g_prefix_error(&error, "%s: ", path);
    return from_surface(surface, error, err);
}

abr_image *abr_image_decode(const void *data, size_t bytes, abr_error *err)
{
    g_autoptr(GError) error = NULL;
    cairo_surface_t *surface = image_decode(data, bytes, IMAGE_MOST_PIXELS, &error);
    return from_surface(surface, error, err);
}

abr_image *abr_image_draw(abr_image *image, const abr_detections *found, abr_error *err)
{
    g_autoptr(GError) error = NULL;
    cairo_surface_t *surface = found
                                   ? draw_picture(&(annotated){ image, .detections = (abr_detections *)found }, &error)
                                   : picture_to_surface(image, &error);
    return from_surface(surface, error, err);
}

bool abr_image_save(const abr_image *image, const char *path, abr_error *err)
{
    g_autoptr(GError) error = NULL;
    const bool named = image_is_writable(path) || fail_usage(&error, "%s must end in .jpg, .jpeg or .png", path);
    g_autoptr(cairo_surface_t) surface = named ? picture_to_surface(image, &error) : NULL;
    return (surface && image_write(path, surface, &error)) || fail_public(err, error, error->message);
}

const abr_frame *abr_image_frame(abr_image *image)
{
    return &image->frame;
}

abr_image *abr_image_ref(abr_image *image)
{
    return picture_ref(image);
}

void abr_image_unref(abr_image *image)
{
    if (image)
        picture_unref(image);
}
