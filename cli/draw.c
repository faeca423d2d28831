#include "draw.h"

#include "media/canvas.h"

#include <math.h>

#define WIDEST_TILE 960
#define NARROWEST_TILE 320
#define WIDEST_MOSAIC 3840
#define GAP 4
#define TINT_OPACITY 0.3

static void draw_changes(cairo_t *cr, const abr_changes *changes, double scale)
{
    cairo_save(cr);
    cairo_scale(cr, scale, scale);
    cairo_translate(cr, changes->area.x, changes->area.y);
    cairo_rectangle(cr, 0, 0, changes->area.width, changes->area.height);
    cairo_clip(cr);
    cairo_scale(cr, changes->cell_width, changes->cell_height);
    const uint8_t *cell = changes->cells;
    for (int row = 0; row < changes->rows; row++)
        for (int column = 0; column < changes->columns; column++)
            if (*cell++)
                cairo_rectangle(cr, column, row, 1, 1);
    cairo_set_source_rgba(cr, 1, 0, 1, TINT_OPACITY);
    cairo_fill(cr);
    cairo_restore(cr);
}

static void annotate(const canvas *on, const annotated *item, double scale)
{
    const abr_changes *changes = item->result ? abr_result_changes(item->result) : NULL;
    if (item->show_changes && changes)
        draw_changes(on->cr, changes, scale);
    canvas_draw_findings(on, item->findings, scale);
}

cairo_surface_t *draw_picture(const annotated *item, GError **error)
{
    cairo_surface_t *surface = picture_to_surface(item->picture, error);
    if (!surface)
        return NULL;
    g_autoptr(cairo_t) cr = cairo_create(surface);
    const canvas whole = canvas_prepare(cr, item->picture->video.info.width, item->picture->video.info.height);
    annotate(&whole, item, 1);
    return surface;
}

/* The boxes are drawn after scaling, so that their labels stay readable. */
static bool draw_tile(const canvas *tile, const annotated *item, GError **error)
{
    g_autoptr(cairo_surface_t) surface = picture_to_surface(item->picture, error);
    if (!surface)
        return false;
    const GstVideoInfo *size = &item->picture->video.info;
    const double scale = fmin(tile->width / size->width, tile->height / size->height);
    const canvas inner = { tile->cr, size->width * scale, size->height * scale, tile->tag_height };
    cairo_save(tile->cr);
    cairo_translate(tile->cr, round((tile->width - inner.width) / 2), round((tile->height - inner.height) / 2));
    cairo_save(tile->cr);
    cairo_scale(tile->cr, scale, scale);
    cairo_set_source_surface(tile->cr, surface, 0, 0);
    cairo_paint(tile->cr);
    cairo_restore(tile->cr);
    annotate(&inner, item, scale);
    cairo_restore(tile->cr);
    return true;
}

cairo_surface_t *draw_mosaic(const annotated *items, const int *numbers, int count, GError **error)
{
    const int columns = (int)ceil(sqrt(count)), rows = (count + columns - 1) / columns;
    int width = 0;
    double aspect = 0.5;
    for (const annotated *item = items; item != items + count; item++) {
        if (!item->picture)
            continue;
        const GstVideoInfo *size = &item->picture->video.info;
        width = MAX(width, size->width);
        aspect = fmax(aspect, fmin((double)size->height / size->width, 2));
    }
    width = MIN(width, MIN(WIDEST_TILE, WIDEST_MOSAIC / columns));
    width = MAX(width, NARROWEST_TILE);
    const int height = (int)round(width * aspect);
    g_autoptr(cairo_surface_t) mosaic =
        surface_create(columns * (width + GAP) - GAP, rows * (height + GAP) - GAP, error);
    if (!mosaic)
        return NULL;

    for (int i = 0; i < count; i++) {
        const int column = i % columns, row = i / columns;
        g_autoptr(cairo_t) cr = cairo_create(mosaic);
        cairo_translate(cr, column * (width + GAP), row * (height + GAP));
        const canvas tile = canvas_prepare(cr, width, height);
        if (items[i].picture && !draw_tile(&tile, &items[i], error))
            return NULL;
        g_autofree char *caption = g_strdup_printf("camera %d%s", numbers[i], items[i].picture ? "" : ": no frame");
        canvas_draw_tag(&tile, caption, 0, height, (colour){ 1, 1, 1 });
    }
    return g_steal_pointer(&mosaic);
}
