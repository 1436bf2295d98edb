#include "model/loss.h"

const dpt_loss *dpt_loss_at(int index)
{
    static const dpt_loss *const losses[] = {&dpt_mse, &dpt_l1,    &dpt_cross_entropy,
                                             &dpt_bce, &dpt_focal, &dpt_dice};
    return index < DPT_COUNT(losses) ? losses[index] : NULL;
}

dpt_value dpt_sample_mean(dpt_graph *g, dpt_value x)
{
    return dpt_scale(g, dpt_fold_last(g, DPT_SUM, x), 1 / (double)dpt_shape_of(g, x).size[1]);
}
