/* Pictures with their boxes and labels. The caller owns every result. */
#ifndef CLI_DRAW_H
#define CLI_DRAW_H

#include "media/picture.h"
#include "pipeline/findings.h"

typedef struct {
    picture *picture;   /* NULL for a camera that gave none. */
    abr_result *result; /* NULL if it did not run. */
    GArray *findings;
    bool show_changes;
} annotated;

cairo_surface_t *draw_picture(const annotated *item, GError **error);

/* A grid with a numbered tile for each camera. */
cairo_surface_t *draw_mosaic(const annotated *items, const int *numbers, int count, GError **error);

#endif
