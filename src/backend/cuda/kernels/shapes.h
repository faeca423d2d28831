/* Each kernel's shape. Strides count elements, and a float is given by its bits. */
#ifndef ABR_BACKEND_CUDA_KERNELS_SHAPES_H
#define ABR_BACKEND_CUDA_KERNELS_SHAPES_H

#include "backend/cuda/kernels/launch.h"
#include "kernels/activation.h"
#include "kernels/function.h"

#define ABR_CUDA_KERNELS(X) X(gemm) X(pack) X(window) X(resize) X(map) X(lines) X(top) X(frame) X(select) X(measure)

/* Axes that all operands go along together, innermost first. */
enum { ABR_WALK_RANK = 8 };
typedef struct {
    int count; /* The product of their sizes. */
    int rank;
    struct {
        int size;
        int strides[ABR_OPERANDS];
    } axes[ABR_WALK_RANK];
} abr_cuda_walk;

/* A GEMM's epilogue. The residual is the fourth input. */
typedef struct {
    int activation, a, b;
    int residual_first;
} abr_cuda_epilogue;

/* The output's pixels, and each operand's strides between its own. */
typedef struct {
    int height, width;
    int rows[ABR_OPERANDS], pixels[ABR_OPERANDS];
} abr_cuda_plane;

/* An abr_extent, and the input's size. */
typedef struct {
    int size, stride, dilation, before, after, side;
} abr_cuda_extent;

/* As in abr_demand. */
typedef struct {
    int repeats, repeat_stride, reach[2];
} abr_cuda_demand;

/* Weights are packed in groups of output channels, and in blocks along the sum. See abr_packed_place(). */
enum { ABR_GROUP = 16, ABR_HALF_BLOCK = 32, ABR_SINGLE_BLOCK = 4 };
/* A warp computes some patches of pixels, for some groups. */
enum { ABR_PATCH = 16, ABR_MOST_PATCHES = 2, ABR_MOST_GROUPS = 5 };

/* A convolution: data, packed weights, a padded bias and a residual. A matrix product is one whose image is a row.
 * With halves for data, it runs on tensor cores. */
typedef struct {
    abr_cuda_form form;
    abr_cuda_epilogue epilogue;
    int channels, depth; /* Of the output and the input. */
    int patch_width, patches, groups;
    int read_vector, write_vector; /* Channels in one access. */
    int unrolled;                  /* Blocks in one turn of the loop. */
    int short_mma;                 /* For sm_75. */
    abr_cuda_plane plane;
    abr_cuda_extent window[2];
    abr_cuda_demand demand;
    abr_cuda_walk matrices; /* Images, a convolution's groups, or a batch of matrices. */
} abr_gemm_shape;

/* Packs a product's weights, where they are computed. */
typedef struct {
    abr_cuda_form form;
    int channels, depth, channel_stride, depth_stride;
    abr_cuda_walk matrices;
} abr_pack_shape;

/* A pool, or with a second input a depthwise convolution, whose weights are [tap][channel]. */
typedef struct {
    abr_cuda_form form;
    abr_cuda_epilogue epilogue;
    int function, channels, vector;
    abr_cuda_plane plane;
    abr_cuda_extent window[2];
    abr_cuda_demand demand;
    abr_cuda_walk images;
} abr_window_shape;

/* The second and third inputs are arrays of abr_tap, for the rows and the columns. */
typedef struct {
    abr_cuda_form form;
    int channels, vector;
    abr_cuda_plane plane;
    abr_cuda_walk images;
} abr_resize_shape;

/* Each element from those at the same place. Converting is part of every operation. */
enum {
    ABR_MAP_COPY,
    ABR_MAP_ACTIVATE,
    ABR_MAP_FUNCTION,
    ABR_MAP_WHERE,
    ABR_MAP_GATHER,
    ABR_MAP_QUANTIZE,
    ABR_MAP_DEQUANTIZE
};
typedef struct {
    abr_cuda_form form;
    abr_cuda_epilogue epilogue;
    int operation, function;
    int vector;                 /* Adjacent elements at each place of the walk. */
    int spread[ABR_OPERANDS];   /* An input has one element for all of those. */
    int axis_size, axis_stride; /* Of the first input, along which the second gathers. */
    abr_cuda_walk walk;
} abr_map_shape;

/* Work along one axis. */
enum { ABR_LINES_SOFTMAX, ABR_LINES_NORMALIZE, ABR_LINES_REDUCE, ABR_LINES_GATE };
typedef struct {
    abr_cuda_form form;
    int operation, function, epsilon;
    int size, in_stride, out_stride;
    int lanes; /* That share a line: a power of two, up to a warp. */
    abr_cuda_walk lines;
} abr_lines_shape;

typedef struct {
    abr_cuda_form form;
    int function, size, kept, in_stride, out_stride;
    abr_cuda_walk lines;
} abr_top_shape;

/* A warp has a cell of pixels. */
enum { ABR_CELL_WIDTH = 8, ABR_CELL_HEIGHT = ABR_WARP / ABR_CELL_WIDTH };
typedef struct {
    abr_cuda_form form;
    int channels;
    int padded; /* A pixel has four, and the rest are zeros. */
    abr_cuda_plane plane;
} abr_frame_shape;

/* The inputs are scores, boxes, objectness and classes. */
typedef struct {
    abr_cuda_form form;
    int anchors, classes;
    int rows[ABR_OPERANDS], columns[ABR_OPERANDS];
} abr_select_shape;

/* Ends an incremental plan. Its input is a table of the thresholded layers; a block has one, and the last the noise. */
typedef struct {
    abr_cuda_form form;
} abr_measure_shape;

typedef struct {
    abr_address offset; /* In the state. */
    int type;
    int sizes[4], strides[4];
} abr_cuda_layer;

#ifdef __CUDACC_RTC__
#define ABR_ANYWHERE static __device__ __forceinline__
#else
#define ABR_ANYWHERE static inline
#endif

ABR_ANYWHERE int abr_pieces(int total, int piece)
{
    return total / piece + (total % piece != 0);
}

ABR_ANYWHERE int abr_block_length(int type)
{
    return type == ABR_HALF ? ABR_HALF_BLOCK : ABR_SINGLE_BLOCK;
}

/* Where a weight lies in its matrix, given its output channel and its place `k` in a sum of `blocks` blocks.
 * Lane t of each four in a warp ends up with channels 4t to 4t + 3 of a group. Floats are simply [k][channel]. Halves
 * are two of mma's B fragments for each block, [fragment][lane][8], in which a lane's k are adjacent: the order of a
 * sum is free so long as A has the same. */
ABR_ANYWHERE long long abr_packed_place(int type, int blocks, int channel, int k)
{
    const int length = abr_block_length(type), c = channel % ABR_GROUP, i = k % length;
    const int within =
        type == ABR_HALF ? ((c / 2 % 2 * 8 + c / 4 * 2 + c % 2) * 4 + i / 8) * 8 + i % 8 : i * ABR_GROUP + c;
    return ((long long)(channel / ABR_GROUP) * blocks + k / length) * length * ABR_GROUP + within;
}

/* A warp's tiles in one of a product's matrices, for one slab of its channels. */
ABR_ANYWHERE int abr_gemm_tiles(const abr_gemm_shape *s)
{
    const int down = abr_pieces(s->plane.height, ABR_PATCH / s->patch_width);
    return abr_pieces(down * abr_pieces(s->plane.width, s->patch_width), s->patches);
}

ABR_ANYWHERE int abr_gemm_slabs(const abr_gemm_shape *s)
{
    return abr_pieces(s->channels, s->groups * ABR_GROUP);
}

ABR_ANYWHERE int abr_gemm_length(const abr_gemm_shape *s)
{
    return s->window[0].size * s->window[1].size * s->depth;
}

/* The multiplications of one warp. */
ABR_ANYWHERE unsigned long long abr_gemm_unit(const abr_gemm_shape *s)
{
    return (unsigned long long)abr_gemm_length(s) * s->patches * ABR_PATCH * s->groups * ABR_GROUP;
}

#endif
