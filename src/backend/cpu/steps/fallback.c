/* Nodes that have no kernel run by the graph's own definition: an element at a time, on one core. */
#include "backend/cpu/planner.h"

#include "graph/evaluate.h"

typedef struct {
    abr_step step;
    const abr_node *node;
    abr_place out, inputs[ABR_WALK_VIEWS];
} fallback_step;

static void run_fallback(const abr_step *step, const abr_pass *pass, size_t tile, void *scratch)
{
    (void)tile, (void)scratch;
    const fallback_step *s = (const fallback_step *)step;
    abr_operand operands[ABR_WALK_VIEWS];
    for (size_t i = 0; i < s->node->input_count; i++)
        operands[i] = (abr_operand){ abr_buffer_address(s->inputs[i].buffer, pass), s->inputs[i].view };
    char *out = abr_buffer_address(s->out.buffer, pass);
    if (!abr_evaluate(s->node, operands, out + s->out.view.offset * abr_type_size(s->node->output->type),
                      &pass->sample->error))
        abr_error_prepend(&pass->sample->error, "node '%s'", s->node->name);
}

void abr_plan_fallback(abr_planner *p, abr_place out)
{
    fallback_step *s = abr_plan_step(p, sizeof *s, run_fallback, "scalar");
    if (!s)
        return;
    s->node = p->base.node;
    s->out = abr_plan_use(p, out);
    for (size_t i = 0; i < p->base.node->input_count; i++)
        s->inputs[i] = abr_plan_use(p, abr_plan_unaligned(p, p->base.node->inputs[i]));
}
