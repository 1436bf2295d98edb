#include "model/loss.h"

const dpt_loss *dpt_loss_at(int index)
{
    static const dpt_loss *const losses[] = {&dpt_mse, &dpt_l1,    &dpt_cross_entropy,
                                             &dpt_bce, &dpt_focal, &dpt_dice};
    return index < DPT_COUNT(losses) ? losses[index] : NULL;
}
