/* Mirrored dense stacks. The latent layer and the output have no activation. */
#include "model/family.h"
#include "model/layers.h"

static void build(dpt_graph *g, const dpt_architecture *architecture, dpt_model *model)
{
    const int64_t *widths = architecture->widths.items;
    int last = architecture->widths.count - 1;
    dpt_value x = dpt_flatten(g, model->x);
    int64_t features = dpt_shape_of(g, x).size[1];

    for (int i = 0; i < last; i++) {
        x = dpt_relu(g, dpt_linear(g, x, widths[i], "encoder.%d", i));
    }
    model->embedding = x = dpt_linear(g, x, widths[last], "encoder.%d", last);

    for (int i = 0; i < last; i++) {
        x = dpt_relu(g, dpt_linear(g, x, widths[last - 1 - i], "decoder.%d", i));
    }
    model->output = dpt_linear(g, x, features, "decoder.%d", last);
}

const dpt_family dpt_autoencoder = {.name = "autoencoder", .reconstructs = true, .build = build};
