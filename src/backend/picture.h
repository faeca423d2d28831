/* A frame, and how it becomes a model's input: what every back end's FrameToTensor works from. */
#ifndef ABR_BACKEND_PICTURE_H
#define ABR_BACKEND_PICTURE_H

#include "kernels/kernels.h"

#include <abreast/incremental.h>

#define ABR_MAX_INPUT_SIDE 16384
/* An input's pixel reads only samples nearer to it than this, in the frame's pixels. Where the picture is averaged, it
 * reads as far again as its own size, but no further outside the crop. */
#define ABR_SAMPLING_REACH 2
/* ABR_FILTER_NEAREST adds this many pixels, so that no rounding error decides a centre that is on a pixel's edge. */
#define ABR_NEAREST_NUDGE 0x1p-16

typedef struct {
    abr_frame frame;
    abr_rect crop;   /* Within the frame. */
    abr_rect target; /* Where the crop lands in the input. It may overhang, and what it leaves is padding. */
    abr_filter filter;
    abr_development development; /* For a mosaic. */
    abr_coloring coloring;
    float padding[3];
} abr_picture;

/* Where one colour component's samples are. */
typedef struct {
    int plane;
    int offset, step;     /* In bytes, along a row. */
    int shift_x, shift_y; /* It has a sample for every 2^shift pixels. */
} abr_component;

/* Components are Y, U, V or R, G, B, or grey alone. A mosaic develops into R, G, B. */
typedef struct {
    const char *name;
    int plane_count, component_count;
    bool is_yuv, is_mosaic;
    abr_component components[3];
    int sites[2][2]; /* Of a mosaic, by row and column: 0 red, 1 the upper green, 2 blue, 3 the lower. */
} abr_format_info;

/* Checks the format and the size; NULL if either is wrong. */
const abr_format_info *abr_frame_format(const abr_frame *frame, abr_error *err);
/* Of a frame that has passed that check. */
int64_t abr_plane_row_bytes(const abr_frame *frame, int plane);
int abr_plane_rows(const abr_frame *frame, int plane);

/* Checks everything that can be. */
bool abr_frame_check(const abr_frame *frame, abr_error *err);

abr_development abr_frame_development(const abr_frame *frame);

/* R, G and B from 0 to 255, each as a row that multiplies the frame's components and a 1. */
void abr_frame_color_matrix(const abr_frame *frame, float matrix[3][4]);

/* Whether ABR_FILTER_ANTIALIAS is asked for, and differs from bilinear: only where the picture shrinks. */
static inline bool abr_picture_averages(const abr_picture *p)
{
    return p->filter == ABR_FILTER_ANTIALIAS && (p->crop.width > p->target.width || p->crop.height > p->target.height);
}

/* Whether equal pixels would give equal inputs. */
bool abr_picture_alike(const abr_picture *a, const abr_picture *b);

/* The cells in which changes are looked for, without `cells` and `noise`. They start and end on even pixels, or at the
 * frame's edge, and cover all that is read. */
abr_changes abr_picture_cells(const abr_picture *picture);

#endif
