/* The losses mse and l1. */
#include "model/loss.h"

dpt_value dpt_residual(dpt_graph *g, dpt_comparison comparison)
{
    return dpt_where_present(g, dpt_subtract(g, comparison.output, comparison.target), comparison);
}

static dpt_value mse(dpt_graph *g, dpt_comparison comparison)
{
    return dpt_mean_of_rows(g, dpt_unary(g, DPT_SQUARE, dpt_residual(g, comparison)));
}

static dpt_value l1(dpt_graph *g, dpt_comparison comparison)
{
    return dpt_mean_of_rows(g, dpt_unary(g, DPT_ABSOLUTE, dpt_residual(g, comparison)));
}

const dpt_loss dpt_mse = {.name = "mse", .task = DPT_REGRESSION, .build = mse};
const dpt_loss dpt_l1 = {.name = "l1", .task = DPT_REGRESSION, .build = l1};
