/* The losses bce, focal and dice: of logits against targets from 0 to 1. */
#include "model/loss.h"

static const double dice_smoothing = 1e-8;

/* The target is cleaned first, because the gradient of a product would bring NaN back in. */
static dpt_value each_bce(dpt_graph *g, dpt_comparison comparison)
{
    dpt_value hit =
        dpt_multiply(g, comparison.output, dpt_where_present(g, comparison.target, comparison));
    return dpt_where_present(g, dpt_subtract(g, dpt_unary(g, DPT_SOFTPLUS, comparison.output), hit),
                             comparison);
}

static dpt_value bce(dpt_graph *g, dpt_comparison comparison)
{
    return dpt_mean_of_rows(g, each_bce(g, comparison));
}

static dpt_value focal(dpt_graph *g, dpt_comparison comparison)
{
    dpt_value losses = each_bce(g, comparison);
    dpt_value doubt =
        dpt_subtract(g, dpt_scalar(g, 1), dpt_unary(g, DPT_EXP, dpt_unary(g, DPT_NEGATE, losses)));
    dpt_value focus = comparison.gamma == 2 ? dpt_unary(g, DPT_SQUARE, doubt)
                                            : dpt_binary(g, DPT_POWER, dpt_relu(g, doubt),
                                                         dpt_scalar(g, comparison.gamma));
    return dpt_scale(g, dpt_mean_of_rows(g, dpt_multiply(g, focus, losses)), comparison.alpha);
}

static dpt_value dice(dpt_graph *g, dpt_comparison comparison)
{
    dpt_value p = dpt_where_present(g, dpt_unary(g, DPT_SIGMOID, comparison.output), comparison);
    dpt_value y = dpt_where_present(g, comparison.target, comparison);
    dpt_value smoothing = dpt_scalar(g, dice_smoothing);
    dpt_value overlap =
        dpt_add(g, dpt_scale(g, dpt_fold_last(g, DPT_SUM, dpt_multiply(g, p, y)), 2), smoothing);
    dpt_value total = dpt_add(g, dpt_fold_last(g, DPT_SUM, dpt_add(g, p, y)), smoothing);
    return dpt_subtract(g, dpt_scalar(g, 1), dpt_binary(g, DPT_DIVIDE, overlap, total));
}

const dpt_loss dpt_bce = {.name = "bce", .task = DPT_DETECTION, .build = bce};
const dpt_loss dpt_focal = {.name = "focal", .task = DPT_DETECTION, .build = focal};
const dpt_loss dpt_dice = {
    .name = "dice", .task = DPT_DETECTION, .build = dice, .of_whole_samples = true};
