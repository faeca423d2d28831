/* Winograd's method for 3x3 convolutions, four outputs at a time along each axis. Along one axis, a stretch of inputs
 * becomes as many points; each is multiplied by one of six combinations of the three weights; and the products give the
 * four outputs. In two dimensions that is 36 products in place of 144 at stride 1, and 81 at stride 2.
 *
 * Stride 1 evaluates polynomials at 0, A, -A, B, -B and infinity. At stride 2, the even inputs meet the outer weights
 * in a convolution of two taps, evaluated at 0, 1, -1, C and infinity; the odd ones just meet the middle weight. */
#ifndef ABR_KERNELS_WINOGRAD_H
#define ABR_KERNELS_WINOGRAD_H

#include <stddef.h>

#define ABR_WINOGRAD_BLOCK 4
#define ABR_WINOGRAD_WEIGHTS 6
#define ABR_WINOGRAD_MAX_POINTS 9

/* Near 1 in size, these lose several times fewer bits than the usual 1 and 2. */
#define ABR_WINOGRAD_A 0.625f
#define ABR_WINOGRAD_B 1.5f
#define ABR_WINOGRAD_C 0.5f

/* The method along one axis, as matrices. */
typedef struct {
    int points;
    int weight_of[ABR_WINOGRAD_MAX_POINTS]; /* For each point. */
    double inputs[ABR_WINOGRAD_MAX_POINTS][ABR_WINOGRAD_MAX_POINTS];
    double weights[ABR_WINOGRAD_WEIGHTS][3];
    double outputs[ABR_WINOGRAD_BLOCK][ABR_WINOGRAD_MAX_POINTS];
} abr_winograd;

/* For a stride of 1 or 2. */
abr_winograd abr_winograd_method(int stride);

#endif
