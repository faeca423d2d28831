#include "media/canvas.h"

#include <math.h>

/* All light enough for black text. */
static const colour palette[] = {
    { 0.20, 0.90, 0.40 }, { 1.00, 0.60, 0.20 }, { 0.30, 0.80, 1.00 }, { 1.00, 0.45, 0.75 }, { 1.00, 0.90, 0.20 },
    { 0.70, 0.60, 1.00 }, { 0.20, 0.95, 0.85 }, { 1.00, 0.45, 0.40 }, { 0.75, 0.95, 0.30 }, { 0.90, 0.75, 0.60 },
};

canvas canvas_prepare(cairo_t *cr, double width, double height)
{
    const double font_size = fmax(11, round(fmax(width, height) / 60));
    cairo_select_font_face(cr, "DejaVu Sans", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cr, font_size);
    cairo_set_line_width(cr, 2 * fmax(1, round(font_size / 14)));
    return (canvas){ cr, width, height, round(font_size * 1.35) };
}

void canvas_draw_tag(const canvas *on, const char *text, double x, double y, colour ground)
{
    cairo_text_extents_t extents;
    cairo_text_extents(on->cr, text, &extents);
    const double margin = round(on->tag_height / 5), width = ceil(extents.x_advance) + 2 * margin;
    x = fmax(0, fmin(x, on->width - width));
    y = fmax(0, fmin(y, on->height - on->tag_height));
    cairo_set_source_rgb(on->cr, ground.red, ground.green, ground.blue);
    cairo_rectangle(on->cr, x, y, width, on->tag_height);
    cairo_fill(on->cr);
    cairo_set_source_rgb(on->cr, 0, 0, 0);
    cairo_move_to(on->cr, x + margin, y + round(on->tag_height * 0.77));
    cairo_show_text(on->cr, text);
}

static bool same_box(const finding *a, const finding *b)
{
    return a->box[0] == b->box[0] && a->box[1] == b->box[1] && a->box[2] == b->box[2] && a->box[3] == b->box[3];
}

static char *caption_of(const finding *found)
{
    GString *text = g_string_new(found->label);
    if (found->track_id)
        g_string_append_printf(text, " #%" G_GINT64_FORMAT, found->track_id);
    g_string_append_printf(text, " %.2f", found->score);
    for (guint i = 0; found->attributes && i < found->attributes->len; i++)
        g_string_append_printf(text, ", %s", g_array_index(found->attributes, attribute, i).label);
    return g_string_free(text, FALSE);
}

void canvas_draw_findings(const canvas *on, const GArray *findings, double scale)
{
    /* From the worst to the best, which so lies on top. */
    for (size_t i = findings->len; i-- > 0;) {
        const finding *found = &g_array_index(findings, finding, i);
        const colour ink =
            palette[(uint64_t)(found->track_id ? found->track_id : found->class_id) % G_N_ELEMENTS(palette)];
        const double x = round(found->box[0] * scale), y = round(found->box[1] * scale);
        cairo_set_source_rgb(on->cr, ink.red, ink.green, ink.blue);
        cairo_rectangle(on->cr, x, y, round(found->box[2] * scale) - x, round(found->box[3] * scale) - y);
        cairo_stroke(on->cr);

        /* A classifier's answers share one box, so their tags form a list. */
        size_t row = 0;
        while (row < i && same_box(found, found - row - 1))
            row++;
        g_autofree char *text = caption_of(found);
        canvas_draw_tag(on, text, x - cairo_get_line_width(on->cr) / 2,
                        fmax(y - on->tag_height, 0) + row * on->tag_height, ink);
    }
}
