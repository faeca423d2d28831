/* Element-wise steps on quantized tensors: quantize, dequantize, lookup table and add. */
#include "backend/cpu/steps/loops.h"

static void map_block(const abr_block *b)
{
    const abr_kernels *k = b->kernels;
    const abr_primitive primitive = b->node->primitive;
    const abr_requantization *c = &b->node->requant;
    const abr_qelementwise m = { b->operands[0].data,
                                 b->operands[1].data,
                                 b->operands[2].data,
                                 b->operands[0].row_stride,
                                 b->operands[1].row_stride,
                                 b->operands[2].row_stride,
                                 b->rows,
                                 b->columns,
                                 { c->in[0], c->in[1] },
                                 c->scale,
                                 c->rounding };
    (primitive == ABR_QUANTIZE     ? k->quantize
     : primitive == ABR_DEQUANTIZE ? k->dequantize
     : primitive == ABR_LOOK_UP    ? k->look_up
                                   : k->qadd)(&m);
}

void abr_plan_qelementwise(abr_planner *p, abr_place out)
{
    static const char *const kinds[] = { [ABR_QUANTIZE] = "quantize",
                                         [ABR_DEQUANTIZE] = "dequantize",
                                         [ABR_LOOK_UP] = "int8 table",
                                         [ABR_QADD] = "int8 add" };
    const abr_node *node = p->base.node;
    const int inner = p->by_region ? 1 : abr_view_innermost(&node->output->shape, &out.view);
    abr_place places[3] = { out };
    for (size_t i = 0; i < node->input_count; i++)
        places[i + 1] = inner < 0 ? abr_lower_place(&p->base, node->inputs[i])
                                  : abr_lower_adjacent(&p->base, node->inputs[i], inner, 0);
    abr_plan_loop(p, (abr_loop_form){ kinds[node->primitive], map_block, .reads_adjacent = true }, &node->output->shape,
                  places, 1 + (int)node->input_count);
}
