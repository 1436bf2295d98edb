#include "model/pairs.h"

#include "base/text.h"
#include "data/packer.h"
#include "model/layers.h"

/* For each kind of real pair, the embedding of one of its two features. */
static dpt_value embed_feature(dpt_graph *g, int feature, int64_t hidden, const char *network)
{
    float values[DPT_VIRTUAL_PAIR];
    for (int kind = 0; kind < DPT_VIRTUAL_PAIR; kind++) {
        int value = feature == DPT_HOPS ? kind % DPT_HOP_COUNTS : kind / DPT_HOP_COUNTS;
        values[kind] = (float)value;
    }
    dpt_shape shape = DPT_SHAPE(feature == DPT_HOPS ? DPT_HOP_COUNTS : DPT_BOND_TYPES, hidden);
    dpt_value table = dpt_normal_tensor(g, shape, "%s.pair_embeddings.%d.weight", network, feature);
    return dpt_gather(g, table, dpt_constant(g, DPT_SHAPE(DPT_VIRTUAL_PAIR), values));
}

static dpt_value covariance(dpt_graph *g, dpt_value a, dpt_value b)
{
    return dpt_mean_of_rows(g, dpt_multiply(g, a, b));
}

dpt_pairs dpt_embed_pairs(dpt_graph *g, dpt_value kinds, dpt_value distances, int64_t hidden,
                          const char *network)
{
    dpt_shape row = DPT_SHAPE(1, hidden);
    dpt_value bonds = embed_feature(g, DPT_BOND_TYPE, hidden, network);
    dpt_value hops = embed_feature(g, DPT_HOPS, hidden, network);
    dpt_layer_tensors distance =
        dpt_linear_tensors(g, 1, hidden, dpt_phrase_of("%s.distance", network).text);
    dpt_value virtual = dpt_normal_tensor(g, DPT_SHAPE(hidden), "%s.virtual_pair", network);
    dpt_layer_tensors norm =
        dpt_norm_tensors(g, hidden, dpt_phrase_of("%s.pair_norm", network).text);

    dpt_value real = dpt_add(g, dpt_add(g, bonds, hops), distance.bias);
    dpt_value u = dpt_join(g, (dpt_value[]){real, dpt_reshape(g, virtual, row)}, 2, 0);
    dpt_value w = dpt_reshape(g, distance.weight, row);
    u = dpt_subtract(g, u, dpt_mean_of_rows(g, u));
    w = dpt_subtract(g, w, dpt_mean_of_rows(g, w));

    dpt_value constant = dpt_gather(g, covariance(g, u, u), kinds);
    dpt_value linear = dpt_gather(g, dpt_scale(g, covariance(g, u, w), 2), kinds);
    linear = dpt_add(g, linear, dpt_multiply(g, distances, covariance(g, w, w)));
    dpt_pairs pairs = {.kinds = kinds, .bias = dpt_reshape(g, norm.bias, row)};
    pairs.of_kind = dpt_norm_factor(g, dpt_add(g, constant, dpt_multiply(g, distances, linear)));
    pairs.of_slope = dpt_multiply(g, pairs.of_kind, distances);
    pairs.rows = dpt_multiply(g, u, norm.weight);
    pairs.slope = dpt_multiply(g, w, norm.weight);
    return pairs;
}

/* The part that differs from pair to pair. */
static dpt_value project(dpt_graph *g, const dpt_pairs *pairs, dpt_value weight)
{
    dpt_value slope = dpt_product(g, pairs->slope, false, weight, true, 0);
    dpt_value y = dpt_gather(g, dpt_product(g, pairs->rows, false, weight, true, 0), pairs->kinds);
    y = dpt_multiply(g, y, pairs->of_kind);
    return dpt_add(g, y, dpt_multiply(g, slope, pairs->of_slope));
}

dpt_pair_terms dpt_project_pairs(dpt_graph *g, const dpt_pairs *pairs, int64_t width,
                                 const char *layer)
{
    dpt_layer_tensors tensors =
        dpt_linear_tensors(g, dpt_channels_of(g, pairs->rows), 2 * width, layer);
    /* A bias for the query would move all its scores alike, which softmax undoes. */
    dpt_value for_query = project(g, pairs, dpt_slice(g, tensors.weight, 0, (dpt_range){0, width}));
    dpt_range keys = {width, width};
    dpt_value weight = dpt_slice(g, tensors.weight, 0, keys);
    dpt_value bias =
        dpt_product(g, pairs->bias, false, weight, true, dpt_slice(g, tensors.bias, 0, keys));
    dpt_value for_key = dpt_add(g, project(g, pairs, weight), bias);
    return (dpt_pair_terms){{for_query, DPT_BY_PAIR}, {for_key, DPT_BY_PAIR}};
}
