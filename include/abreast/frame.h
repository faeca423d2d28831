/* Pictures, as cameras and decoders deliver them. */
#ifndef ABREAST_FRAME_H
#define ABREAST_FRAME_H

#include <abreast/common.h>

#define ABR_MAX_FRAME_SIDE 32768

/* Named as in GStreamer. Subsampled planes round their size up, so any width and height will do. */
typedef enum {
    ABR_FORMAT_NONE,
    ABR_FORMAT_RGB,
    ABR_FORMAT_BGR,
    ABR_FORMAT_RGBX, /* Also RGBA: the fourth byte is ignored. */
    ABR_FORMAT_BGRX,
    ABR_FORMAT_GRAY8, /* Always full range. */
    ABR_FORMAT_NV12,
    ABR_FORMAT_I420,
    ABR_FORMAT_Y42B,
    ABR_FORMAT_Y444,
    ABR_FORMAT_YUY2,
    ABR_FORMAT_UYVY,
    /* Bayer mosaics, named by their top left two by two. They are at least that large. */
    ABR_FORMAT_RGGB,
    ABR_FORMAT_GRBG,
    ABR_FORMAT_GBRG,
    ABR_FORMAT_BGGR,
} abr_format;

/* These three describe YUV formats, and are ignored for the others. */
typedef enum { ABR_MATRIX_BT601, ABR_MATRIX_BT709, ABR_MATRIX_BT2020 } abr_matrix;
typedef enum { ABR_RANGE_LIMITED, ABR_RANGE_FULL } abr_range;
typedef enum {
    ABR_CHROMA_CENTER,   /* Between its luma samples, as in JPEG. */
    ABR_CHROMA_LEFT,     /* On the left one, as in MPEG-2 and H.264. */
    ABR_CHROMA_TOP_LEFT, /* On the top left one. */
} abr_chroma_site;

typedef enum {
    ABR_MEMORY_HOST,
    /* The planes are addresses in the primary context of the model's CUDA device, and all writes to them have ended. */
    ABR_MEMORY_CUDA,
} abr_memory;

typedef struct {
    size_t struct_size;
    abr_format format;
    int width, height;
    abr_memory memory;
    uint8_t *planes[4]; /* Abreast only reads them. */
    int64_t strides[4]; /* Bytes from one row to the next: at least a row, or negative for a bottom-up picture. */
    abr_matrix matrix;
    abr_range range;
    abr_chroma_site chroma_site;
    /* If set, called once, on any thread, when Abreast no longer needs the pixels. It must not block. */
    void (*release)(void *owner);
    void *owner;

    /* The rest describe a Bayer sensor, and are ignored for other formats. With white = 2^bits - 1, a sample becomes
     * 255 * min(gain * ((word >> shift & white) - black_level) / (white - black_level), 1) ^ (1 / gamma). */
    int bits;  /* 8, a byte each, which 0 means too; or up to 16, a little-endian word each. */
    int shift; /* A Jetson Orin puts ten bits at the top of the word: 6. */
    float black_level;
    float gains[3]; /* White balance for red, green and blue. 0 means 1. */
    float gamma;    /* From 1 to 4; 0 means abr_model_gamma(). Give 1 if the camera has applied one already. */

    /* A pixel's width over its height, from 0.01 to 100; 0 means 1. The model sees the picture in its true proportions,
     * and boxes stay in the frame's pixels. ABR_ARITHMETIC_NVINFER ignores it, as DeepStream does. */
    double pixel_aspect;
} abr_frame;

#endif
