#include "media/canvas.h"

#include <math.h>
#include <pango/pangocairo.h>

#define LINE_SPACING 1.35
#define MOST_LETTERS 200 /* Of a label. No picture has room for more. */
#define FIRST_ISOLATE 0x2066
#define FIRST_STRONG_ISOLATE 0x2068
#define POP_ISOLATE 0x2069

/* All light enough for black text. */
static const colour palette[] = {
    { 0.20, 0.90, 0.40 }, { 1.00, 0.60, 0.20 }, { 0.30, 0.80, 1.00 }, { 1.00, 0.45, 0.75 }, { 1.00, 0.90, 0.20 },
    { 0.70, 0.60, 1.00 }, { 0.20, 0.95, 0.85 }, { 1.00, 0.45, 0.40 }, { 0.75, 0.95, 0.30 }, { 0.90, 0.75, 0.60 },
};

canvas canvas_prepare(cairo_t *cr, double width, double height)
{
    const double font_size = fmax(11, round(fmax(width, height) / 60));
    cairo_set_line_width(cr, 2 * fmax(1, round(font_size / 14)));
    return (canvas){ cr, width, height, round(font_size * LINE_SPACING) };
}

/* Pango gives each thread a font map of its own, and takes from other fonts the letters that this one lacks. */
static PangoLayout *layout_create(const canvas *on)
{
    PangoLayout *layout = pango_cairo_create_layout(on->cr);
    g_autoptr(PangoFontDescription) font = pango_font_description_from_string("DejaVu Sans");
    pango_font_description_set_absolute_size(font, round(on->tag_height / LINE_SPACING) * PANGO_SCALE);
    pango_layout_set_font_description(layout, font);
    pango_layout_set_auto_dir(layout, FALSE);
    pango_layout_set_single_paragraph_mode(layout, TRUE);
    return layout;
}

static void draw_tag(const canvas *on, PangoLayout *layout, const char *text, double x, double y, colour ground)
{
    int text_width;
    pango_layout_set_text(layout, text, -1);
    pango_layout_get_pixel_size(layout, &text_width, NULL);
    const double margin = round(on->tag_height / 5), width = text_width + 2 * margin;
    x = fmax(0, fmin(x, on->width - width));
    y = fmax(0, fmin(y, on->height - on->tag_height));
    cairo_set_source_rgb(on->cr, ground.red, ground.green, ground.blue);
    cairo_rectangle(on->cr, x, y, width, on->tag_height);
    cairo_fill(on->cr);
    cairo_set_source_rgb(on->cr, 0, 0, 0);
    cairo_move_to(on->cr, x + margin, y + round(on->tag_height * 0.77));
    pango_cairo_show_layout_line(on->cr, pango_layout_get_line_readonly(layout, 0));
    cairo_new_path(on->cr);
}

void canvas_draw_tag(const canvas *on, const char *text, double x, double y, colour ground)
{
    g_autoptr(PangoLayout) layout = layout_create(on);
    draw_tag(on, layout, text, x, y, ground);
}

static bool same_box(const abr_detection *a, const abr_detection *b)
{
    return a->box[0] == b->box[0] && a->box[1] == b->box[1] && a->box[2] == b->box[2] && a->box[3] == b->box[3];
}

/* In a bidirectional isolate, so that a label which runs from right to left does not take the numbers after it along.
 * Isolates and paragraph breaks of its own would end that one, and are left out. */
static void append_label(GString *text, const char *label)
{
    g_string_append_unichar(text, FIRST_STRONG_ISOLATE);
    for (int count = 0; *label && count < MOST_LETTERS; count++, label = g_utf8_next_char(label)) {
        const gunichar letter = g_utf8_get_char(label);
        if (letter < FIRST_ISOLATE || letter > POP_ISOLATE)
            g_string_append_unichar(text, g_unichar_iscntrl(letter) || g_unichar_isspace(letter) ? ' ' : letter);
    }
    g_string_append_unichar(text, POP_ISOLATE);
}

static char *caption_of(const abr_detection *found)
{
    GString *text = g_string_new(NULL);
    append_label(text, found->label);
    if (found->track_id)
        g_string_append_printf(text, " #%" G_GINT64_FORMAT, found->track_id);
    g_string_append_printf(text, " %.2f", found->score);
    for (guint i = 0; i < found->attribute_count; i++)
        append_label(g_string_append(text, ", "), found->attributes[i].label);
    return g_string_free(text, FALSE);
}

void canvas_draw_objects(const canvas *on, const GArray *objects, double scale_x, double scale_y)
{
    g_autoptr(PangoLayout) layout = layout_create(on);
    /* From the worst to the best, which so lies on top. */
    for (size_t i = objects->len; i-- > 0;) {
        const abr_detection *found = &g_array_index(objects, abr_detection, i);
        const colour ink =
            palette[(uint64_t)(found->track_id ? found->track_id : found->class_id) % G_N_ELEMENTS(palette)];
        const double x = round(found->box[0] * scale_x), y = round(found->box[1] * scale_y);
        cairo_set_source_rgb(on->cr, ink.red, ink.green, ink.blue);
        cairo_rectangle(on->cr, x, y, round(found->box[2] * scale_x) - x, round(found->box[3] * scale_y) - y);
        cairo_stroke(on->cr);

        /* A classifier's answers share one box, so their tags form a list. */
        size_t row = 0;
        while (row < i && same_box(found, found - row - 1))
            row++;
        g_autofree char *text = caption_of(found);
        draw_tag(on, layout, text, x - cairo_get_line_width(on->cr) / 2,
                 fmax(y - on->tag_height, 0) + row * on->tag_height, ink);
    }
}
