#include "model/loss.h"

dpt_value dpt_where_present(dpt_graph *g, dpt_value x, dpt_comparison comparison)
{
    return comparison.present ? dpt_gate(g, x, comparison.present) : x;
}

/* The output is the losses that a model computes itself. The target, if any, is an input of it. */
static dpt_value own(dpt_graph *g, dpt_comparison comparison)
{
    return dpt_where_present(g, dpt_mean_of_rows(g, comparison.output), comparison);
}

static const dpt_loss own_loss = {.name = "model", .task = DPT_OWN_TASK, .build = own};

const dpt_loss *dpt_loss_at(int index)
{
    static const dpt_loss *const losses[] = {&dpt_mse,   &dpt_l1,   &dpt_cross_entropy, &dpt_bce,
                                             &dpt_focal, &dpt_dice, &own_loss};
    return index < DPT_COUNT(losses) ? losses[index] : NULL;
}
