/* Dense layers with ReLU and dropout, then a linear head, whose input is the embedding. */
#include "model/family.h"
#include "model/layers.h"

static void build(dpt_graph *g, const dpt_architecture *architecture, dpt_model *model)
{
    dpt_value x = dpt_flatten(g, model->x);
    for (int i = 0; i < architecture->widths.count; i++) {
        x = dpt_relu(g, dpt_linear(g, x, architecture->widths.items[i], "hidden.%d", i));
        x = dpt_dropout(g, x, model->keys, architecture->dropout);
    }
    model->embedding = x;
    model->output = dpt_linear(g, x, architecture->outputs, "head");
}

const dpt_family dpt_mlp = {.name = "mlp", .build = build};
