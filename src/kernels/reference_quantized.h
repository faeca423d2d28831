/* The plain C kernels for quantized tensors, as entries of abr_kernels_c. */
#ifndef ABR_KERNELS_REFERENCE_QUANTIZED_H
#define ABR_KERNELS_REFERENCE_QUANTIZED_H

#include "kernels/cache.h"
#include "kernels/quantized.h"

void abr_plain_qgemm(const abr_qgemm *g);
void abr_plain_qdepthwise(const abr_qwindow *w);
void abr_plain_qmax_pool(const abr_qwindow *w);
void abr_plain_centre(int32_t *sums, size_t stride, size_t rows, const int32_t *row_sums, const int32_t *zeros);
void abr_plain_rescale(const abr_rescaling *s);
void abr_plain_requantize(const abr_rescaling *s);
void abr_plain_quantize(const abr_qelementwise *m);
void abr_plain_dequantize(const abr_qelementwise *m);
void abr_plain_look_up(const abr_qelementwise *m);
void abr_plain_qadd(const abr_qelementwise *m);
void abr_plain_load_bytes(const abr_pixels *p, uint64_t pixels);
uint64_t abr_plain_update_bytes(const abr_pixels *p, uint64_t tested, uint64_t stored, float limit);

#endif
