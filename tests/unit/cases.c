#include "cases.h"

#include "base/random.h"
#include "graph/parameters.h"
#include "graph/ragged.h"
#include "model/layers.h"
#include "model/loss/loss.h"

#include <math.h>

enum { TRANSPOSE_A = 1, TRANSPOSE_B = 2, RELU = 4, DATA_IS_B = 8 };

static dpt_value unary(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_unary(g, (dpt_function)function, in[0]);
}

static dpt_value binary(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_binary(g, (dpt_function)function, in[0], in[1]);
}

/* Of constants, as it has no gradient itself. */
static dpt_value times_slope(dpt_graph *g, const dpt_value *in, int function)
{
    dpt_value first = dpt_scalar(g, function == DPT_DIGAMMA ? 1 : -20);
    dpt_value x = dpt_add(g, dpt_numbers_below(g, dpt_shape_of(g, in[0]).size[1]), first);
    return dpt_multiply(g, in[0], dpt_unary(g, (dpt_function)function, dpt_scale(g, x, 0.25)));
}

static dpt_value broadcast(dpt_graph *g, const dpt_value *in, int rows)
{
    return dpt_broadcast(g, in[0], DPT_SHAPE(rows, 7));
}

/* To the shape of the second input. */
static dpt_value fold(dpt_graph *g, const dpt_value *in, int kind)
{
    return dpt_fold_to(g, (dpt_fold)kind, in[0], dpt_shape_of(g, in[1]));
}

static dpt_value product(dpt_graph *g, const dpt_value *in, int flags)
{
    dpt_value y = dpt_product(g, in[0], flags & TRANSPOSE_A, in[1], flags & TRANSPOSE_B, in[2]);
    return flags & RELU ? dpt_relu(g, y) : y;
}

/* The other factor is 70 x 70, with a tenth of its values not zero. bf16 holds them all. */
static dpt_value sparse_product(dpt_graph *g, const dpt_value *in, int flags)
{
    float values[70 * 70];
    for (int i = 0; i < DPT_COUNT(values); i++) {
        values[i] = dpt_random(1, (uint64_t)i) % 10
                        ? 0
                        : (float)round(32 * dpt_random_normal(2, (uint64_t)i)) / 32;
    }
    dpt_value factors[] = {in[0], in[0], in[1]};
    factors[(flags & DATA_IS_B) != 0] = dpt_constant(g, DPT_SHAPE(70, 70), values);
    factors[(flags & DATA_IS_B) == 0] = dpt_unary(g, DPT_NEGATE, in[0]);
    return product(g, factors, flags);
}

static dpt_value views(dpt_graph *g, const dpt_value *in, int rows)
{
    dpt_value flat = dpt_flatten(g, in[0]);
    dpt_value x = dpt_reshape(g, flat, DPT_SHAPE(rows, dpt_count_of(g, flat) / rows));
    return dpt_multiply(g, x, dpt_detach(g, dpt_unary(g, DPT_EXP, x)));
}

static dpt_value largest(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_binary(g, (dpt_function)function, in[0], dpt_fold_last(g, DPT_MAXIMUM, in[0]));
}

static dpt_value allreduce(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_allreduce(g, dpt_unary(g, (dpt_function)function, in[0]));
}

static dpt_value sum_rows(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_sum_rows(g, dpt_unary(g, (dpt_function)function, in[0]));
}

/* The first stage goes on to reuse the memory of what it has sent. */
static dpt_value across_stages(dpt_graph *g, const dpt_value *in, int function)
{
    dpt_value sent = dpt_product(g, in[0], false, in[1], false, 0);
    g->stage = 1;
    dpt_value there = dpt_unary(g, (dpt_function)function, sent);
    g->stage = 0;
    dpt_value here = dpt_product(g, dpt_unary(g, DPT_TANH, in[0]), false, in[1], false, 0);
    g->stage = 1;
    return dpt_multiply(g, dpt_flatten(g, dpt_reshape(g, here, DPT_SHAPE(5, 3, 1))), there);
}

/* More values are alive at once than a full block of GPU threads has room for. */
static dpt_value crowded(dpt_graph *g, const dpt_value *in, int count)
{
    dpt_value parts[DPT_MOST_OUTPUTS] = {0};
    for (int i = 0; i < count; i++) {
        parts[i] = dpt_slice(g, in[0], 1, (dpt_range){i, 5});
    }
    dpt_value sum = parts[0];
    for (int i = 1; i < 2 * count; i++) {
        sum = dpt_binary(g, i % 3 ? DPT_ADD : DPT_SUBTRACT, sum, parts[i % count]);
    }
    return sum;
}

static dpt_value dropout(dpt_graph *g, const dpt_value *in, int percent)
{
    static const float keys[] = {1, 2, 3, 4, 5, 6, 7, 8};
    return dpt_dropout(g, in[0], dpt_constant(g, DPT_SHAPE(4, 2), keys), percent / 100.0);
}

static dpt_value log_softmax(dpt_graph *g, const dpt_value *in, int offset)
{
    return dpt_log_softmax(g, dpt_add(g, in[0], dpt_scalar(g, offset)));
}

static dpt_value slice(dpt_graph *g, const dpt_value *in, int first)
{
    return dpt_slice(g, in[0], 1, (dpt_range){first, 3});
}

/* Slices that tile an axis, overlap, reach beyond it, and go along another. */
static dpt_value slices(dpt_graph *g, const dpt_value *in, int width)
{
    static const int firsts[] = {2, 0, 4, 1, 6, 0, -2};
    dpt_value sum = dpt_fold_last(g, DPT_SUM, dpt_slice(g, in[0], 0, (dpt_range){1, 1}));
    for (int i = 0; i < DPT_COUNT(firsts); i++) {
        dpt_value part = dpt_slice(g, in[0], 1, (dpt_range){firsts[i], width});
        sum = dpt_add(g, sum, dpt_scale(g, part, i + 2));
    }
    return sum;
}

static dpt_value join(dpt_graph *g, const dpt_value *in, int axis)
{
    return dpt_join(g, (dpt_value[]){in[0], in[1], in[0]}, 3, axis);
}

static dpt_value join_many(dpt_graph *g, const dpt_value *in, int count)
{
    dpt_value parts[2 * DPT_MOST_OPERANDS];
    for (int i = 0; i < count; i++) {
        parts[i] = dpt_scale(g, in[0], i / 50.0);
    }
    return dpt_join(g, parts, count, 0);
}

static dpt_value rotate(dpt_graph *g, const dpt_value *in, int cut)
{
    return dpt_rotate(g, in[0], 1, cut);
}

static dpt_value resample(dpt_graph *g, const dpt_value *in, int size)
{
    return dpt_resample(g, in[0], 1, size);
}

static dpt_value transpose(dpt_graph *g, const dpt_value *in, int which)
{
    static const dpt_permutation orders[] = {{{0, 2, 1, 3}}, {{3, 1, 0, 2}}};
    return dpt_transpose(g, in[0], orders[which]);
}

/* Positions that are used twice, out of order, or not at all. */
static dpt_value mix(dpt_graph *g, const dpt_value *in, int axis)
{
    dpt_ingredient items[] = {{3, 0, 1}, {0, 2, -2}, {3, 2, 0.5F}, {1, 1, 1}};
    return dpt_mix(g, in[0], axis, (dpt_mixing){5, items, DPT_COUNT(items)});
}

static dpt_value convolve(dpt_graph *g, const dpt_value *in, int stride)
{
    int64_t size = dpt_shape_of(g, in[1]).size[2];
    return dpt_convolve(g, in[0], dpt_as_filters(g, in[1]),
                        dpt_even_sweeps(size, stride, size / 2));
}

static dpt_value convolve_padded(dpt_graph *g, const dpt_value *in, int padding)
{
    return dpt_convolve(g, in[0], dpt_as_filters(g, in[1]), dpt_even_sweeps(3, 1, padding));
}

static const dpt_sweeps uneven = {{{2, 2, 1, 1, 0}, {3, 1, 2, 2, 2}, {2, 3, 2, 0, 2}}};

static dpt_value convolve_unevenly(dpt_graph *g, const dpt_value *in, int pools)
{
    return pools ? dpt_max_pool(g, in[0], uneven)
                 : dpt_convolve(g, in[0], dpt_as_filters(g, in[1]), uneven);
}

static dpt_value deconvolve(dpt_graph *g, const dpt_value *in, int groups)
{
    return dpt_deconvolve(g, in[0], dpt_as_filters(g, in[1]), groups, uneven);
}

static dpt_value max_pool(dpt_graph *g, const dpt_value *in, int size)
{
    return dpt_max_pool(g, in[0], dpt_even_sweeps(size, 2, size / 3));
}

static dpt_value statistics(dpt_graph *g, const dpt_value *in, int pooled)
{
    dpt_statistics s = dpt_statistics_of(g, in[0], pooled);
    return dpt_join(g, (dpt_value[]){s.mean, s.variance, s.unbiased_variance, s.share}, 4, 0);
}

/* A block of a residual net, on the statistics of a batch. */
static dpt_value normalize(dpt_graph *g, const dpt_value *in, int function)
{
    dpt_statistics s = dpt_statistics_of(g, in[0], false);
    dpt_value scale = dpt_multiply(g, in[1], dpt_norm_factor(g, s.variance));
    dpt_value shift = dpt_subtract(g, in[2], dpt_multiply(g, s.mean, scale));
    dpt_value y =
        dpt_unary(g, (dpt_function)function, dpt_add(g, dpt_multiply(g, in[0], scale), shift));
    return dpt_add(g, dpt_resample(g, dpt_resample(g, y, 1, 2), 1, dpt_shape_of(g, y).size[1]), y);
}

static dpt_value instance_norm(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_instance_norm(g, in[0], (dpt_layer_tensors){in[1], in[2]}, (dpt_function)function);
}

/* What a U-Net joins: a larger image, and one that is resampled to its size. */
static dpt_value join_resampled(dpt_graph *g, const dpt_value *in, int function)
{
    dpt_value parts[2] = {dpt_resample(g, in[1], 1, dpt_shape_of(g, in[0]).size[1])};
    parts[1] = dpt_unary(g, (dpt_function)function, in[0]);
    dpt_value joined = dpt_unary(g, DPT_SQUARE, dpt_join(g, parts, 2, -1));
    return dpt_add(g, joined, dpt_fold_last(g, DPT_SUM, parts[1]));
}

static dpt_value convolve_with_bias(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_unary(g, (dpt_function)function, dpt_add(g, convolve(g, in, 1), in[2]));
}

static dpt_value mean_of_image(dpt_graph *g, const dpt_value *in, int function)
{
    return dpt_mean_of_image(g, dpt_unary(g, (dpt_function)function, in[0]));
}

/* Every row occurs if there are enough indices, and so does -1. */
static dpt_value indices_below(dpt_graph *g, int64_t rows, int64_t count)
{
    float *indices = NULL;
    if (!dpt_graph_check(g, DPT_NEW(g->pool, indices, count))) {
        return 0;
    }
    for (int64_t i = 0; i < count; i++) {
        indices[i] = (float)(dpt_permute(1, count, i) % (rows + 1) - 1);
    }
    return dpt_constant(g, DPT_SHAPE(count), indices);
}

static dpt_value gather(dpt_graph *g, const dpt_value *in, int count)
{
    return dpt_gather(g, in[0], indices_below(g, dpt_shape_of(g, in[0]).size[0], count));
}

static dpt_value scatter(dpt_graph *g, const dpt_value *in, int kind)
{
    return dpt_scatter(g, (dpt_fold)kind, in[0],
                       indices_below(g, 5, dpt_shape_of(g, in[0]).size[0]), 5);
}

static dpt_value log_softmax_within(dpt_graph *g, const dpt_value *in, int offset)
{
    dpt_value indices = indices_below(g, 4, dpt_shape_of(g, in[0]).size[0]);
    dpt_value named = dpt_binary(g, DPT_GREATER, dpt_flatten(g, indices), dpt_scalar(g, -1));
    dpt_value x = dpt_gate(g, dpt_add(g, in[0], dpt_scalar(g, offset)), named);
    return dpt_log_softmax_within(g, x, indices, 6);
}

/* Three heads over samples of 26 tokens and 426 pairs, in room for 28 and 430. With their
 * gradients, the three forms take in all nine. */
static dpt_value contract(dpt_graph *g, const dpt_value *in, int form)
{
    static const dpt_indexing forms[][3] = {{DPT_BY_QUERY, DPT_BY_KEY, DPT_BY_PAIR_AND_HEAD},
                                            {DPT_BY_QUERY, DPT_BY_PAIR, DPT_BY_PAIR_AND_HEAD},
                                            {DPT_BY_KEY, DPT_BY_PAIR_AND_HEAD, DPT_BY_PAIR}};
    static const float sizes[] = {5, 1, 20};
    dpt_shape tokens = dpt_shape_of(g, in[0]);
    dpt_packing packing = {dpt_constant(g, DPT_SHAPE(tokens.size[0] ? 3 : 0), sizes),
                           tokens.size[0],
                           tokens.size[0] ? 430 : 0,
                           3,
                           tokens.size[1] / 3,
                           0,
                           0};
    return dpt_contract(g, packing, (dpt_factor){in[0], forms[form][0]},
                        (dpt_factor){in[1], forms[form][1]}, forms[form][2]);
}

/* Samples of 5, 1 and 34 tokens, in room for 42 and for 1190 pairs. The loss sees the mixed values,
 * the logarithms of the real pairs, or both. */
static dpt_value attend(dpt_graph *g, const dpt_value *in, int uses)
{
    enum { TOKENS = 42, PAIRS = 1190, REAL_PAIRS = 25 + 1 + 34 * 34 };
    static const float sizes[] = {5, 1, 34};
    float owners[TOKENS];
    float queries[PAIRS];
    int token = 0;
    int pair = 0;
    for (int sample = 0; sample < DPT_COUNT(sizes); sample++) {
        for (int i = 0; i < (int)sizes[sample]; i++, token++) {
            owners[token] = (float)sample;
            for (int j = 0; j < (int)sizes[sample]; j++) {
                queries[pair++] = (float)token;
            }
        }
    }
    for (; pair < PAIRS; pair++, token++) {
        queries[pair] = owners[dpt_min(token, TOKENS - 1)] = -1;
    }
    int64_t any = dpt_count_of(g, in[0]) > 0;
    int64_t width = dpt_channels_of(g, in[1]) / 2;
    dpt_packing packing = {dpt_constant(g, DPT_SHAPE(3 * any), sizes),
                           any * TOKENS,
                           any * PAIRS,
                           dpt_channels_of(g, in[0]) / 3 / width,
                           width,
                           0,
                           0};
    packing.owners = dpt_constant(g, DPT_SHAPE(packing.tokens), owners);
    packing.queries = dpt_constant(g, DPT_SHAPE(packing.pairs), queries);
    dpt_attended y = dpt_attend(g, packing, in[0], in[1]);
    dpt_value real = dpt_slice(g, y.logarithms, 0, (dpt_range){0, any * REAL_PAIRS});
    dpt_value parts[] = {dpt_reshape(g, y.mixed, DPT_SHAPE(dpt_count_of(g, y.mixed))),
                         dpt_reshape(g, real, DPT_SHAPE(dpt_count_of(g, real)))};
    return uses == 2 ? dpt_join(g, parts, 2, 0) : parts[uses];
}

static dpt_value layer_norm(dpt_graph *g, const dpt_value *in, int offset)
{
    return dpt_layer_norm(g, dpt_add(g, in[0], dpt_scalar(g, offset)),
                          (dpt_layer_tensors){in[1], in[2]});
}

/* The last sample's mask is missing in part. */
static dpt_value mask_loss(dpt_graph *g, const dpt_value *in, int index)
{
    static const float targets[] = {0, 1, 1, 0.25F, 0, 0, 0, 0, 1, NAN, 0, 1};
    dpt_value target = dpt_constant(g, DPT_SHAPE(3, 4), targets);
    dpt_comparison comparison = {
        .output = in[0], .target = target, .present = dpt_unary(g, DPT_PRESENT, target)};
    static const double alpha_and_gamma[] = {0.25, 0.5};
    return dpt_losses[index]->build(g, alpha_and_gamma, comparison);
}

/* Each of the four samples has one target, and the third's is missing. */
static dpt_value loss(dpt_graph *g, const dpt_value *in, int index)
{
    static const float targets[] = {2, 0, NAN, 1};
    dpt_value target = dpt_constant(g, DPT_SHAPE(4, 1), targets);
    dpt_comparison comparison = {.output = in[0],
                                 .target = target,
                                 .present = dpt_unary(g, DPT_PRESENT, target),
                                 .class_weights = in[1]};
    return dpt_losses[index]->build(g, &(double){1.5}, comparison);
}

/* The inputs are the logarithms of the means and of theta. */
static dpt_value count_loss(dpt_graph *g, const dpt_value *in, int index)
{
    static const float counts[] = {0, 1, 0, 12, 3, NAN, 0, 0, 0, 0, 0, 0};
    dpt_value target = dpt_constant(g, DPT_SHAPE(3, 4), counts);
    dpt_comparison comparison = {
        .target = target, .present = dpt_unary(g, DPT_PRESENT, target), .counts = {in[0], in[1]}};
    return dpt_losses[index]->build(g, NULL, comparison);
}

/* Two masks of three voxels with the labels 0, 2 and 7, of which one is missing. */
static dpt_value voxel_loss(dpt_graph *g, const dpt_value *in, int index)
{
    static const float targets[] = {2, 0, NAN, 7, 7, 0};
    dpt_value target = dpt_constant(g, DPT_SHAPE(2, 3, 1), targets);
    dpt_comparison comparison = {.output = in[0],
                                 .target = target,
                                 .present = dpt_flatten(g, dpt_unary(g, DPT_PRESENT, target)),
                                 .labels = dpt_constant(g, DPT_SHAPE(3), (float[]){0, 2, 7})};
    const dpt_loss *kind = dpt_losses[index];
    return (kind->of_voxels ? kind->of_voxels : kind)->build(g, NULL, comparison);
}

/* clang-format off */
#define S(...) {sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}}

/* Sizes are odd, and some exceed a tile or are worth several threads. */
const operator_case operator_cases[] = {
    {"copy", unary, DPT_COPY, {S(5, 7)}, false},
    {"negate", unary, DPT_NEGATE, {S(5, 7)}, false},
    {"square", unary, DPT_SQUARE, {S(5, 7)}, false},
    {"absolute", unary, DPT_ABSOLUTE, {S(5, 7)}, false},
    {"exp", unary, DPT_EXP, {S(3, 1031)}, false},
    {"expm1", unary, DPT_EXPM1, {S(5, 7)}, false},
    {"log", unary, DPT_LOG, {S(3, 1031)}, true},
    {"sqrt", unary, DPT_SQRT, {S(5, 7)}, true},
    {"power", binary, DPT_POWER, {S(5, 37), S(37)}, true},
    {"sigmoid", unary, DPT_SIGMOID, {S(5, 37)}, false},
    {"tanh", unary, DPT_TANH, {S(5, 37)}, false},
    {"softplus", unary, DPT_SOFTPLUS, {S(5, 37)}, false},
    {"erf", unary, DPT_ERF, {S(5, 37)}, false},
    {"log gamma", unary, DPT_LOG_GAMMA, {S(5, 37)}, true},
    {"digamma", times_slope, DPT_DIGAMMA, {S(5, 37)}, false},
    {"slope of gelu", times_slope, DPT_GELU_SLOPE, {S(5, 37)}, false},
    {"gelu", unary, DPT_GELU, {S(5, 37)}, false},
    {"relu", unary, DPT_RELU, {S(5, 7)}, false},
    {"leaky relu", unary, DPT_LEAKY_RELU, {S(5, 7)}, false},
    {"sin", unary, DPT_SIN, {S(5, 37)}, false},
    {"cos", unary, DPT_COS, {S(5, 37)}, false},
    {"atan", unary, DPT_ATAN, {S(5, 37)}, false},
    {"floor", unary, DPT_FLOOR, {S(5, 7)}, false},
    {"round", unary, DPT_ROUND, {S(5, 7)}, false},
    {"larger", binary, DPT_LARGER, {S(5, 7), S(7)}, false},
    {"smaller", binary, DPT_SMALLER, {S(5, 7), S(5, 7)}, false},
    {"sign", unary, DPT_SIGN, {S(5, 7)}, false},
    {"present", unary, DPT_PRESENT, {S(5, 7)}, false},
    {"add", binary, DPT_ADD, {S(5, 7), S(5, 7)}, false},
    {"add a row", binary, DPT_ADD, {S(301, 701), S(701)}, false},
    {"subtract a column", binary, DPT_SUBTRACT, {S(131, 7), S(131, 1)}, false},
    {"subtract from a column", binary, DPT_SUBTRACT, {S(3, 1), S(3, 1031)}, false},
    {"multiply a column by a row", binary, DPT_MULTIPLY, {S(5, 1), S(7)}, false},
    {"multiply six axes", binary, DPT_MULTIPLY, {S(2, 3, 2, 3, 2, 3), S(3, 2, 3)}, false},
    {"multiply across a middle axis", binary, DPT_MULTIPLY, {S(2, 3, 4, 5), S(2, 1, 1, 5)}, false},
    {"multiply by channels", binary, DPT_MULTIPLY, {S(2, 3, 4, 5), S(3, 1, 1)}, false},
    {"multiply crosswise", binary, DPT_MULTIPLY, {S(2, 1, 4, 1), S(3, 1, 5)}, false},
    {"multiply empty rows", binary, DPT_MULTIPLY, {S(7, 0), S(7, 1)}, false},
    {"multiply an empty middle", binary, DPT_MULTIPLY, {S(3, 0, 7), S(3, 1, 7)}, false},
    {"multiply no rows", binary, DPT_MULTIPLY, {S(0, 7), S(7)}, false},
    {"divide", binary, DPT_DIVIDE, {S(5, 7), S(5, 7)}, true},
    {"divide by one number", binary, DPT_DIVIDE, {S(5, 7), S(1)}, true},
    {"gate", binary, DPT_GATE, {S(5, 7), S(5, 7)}, false},
    {"leaky gate", binary, DPT_LEAKY_GATE, {S(5, 7), S(5, 7)}, false},
    {"greater", binary, DPT_GREATER, {S(5, 7), S(7)}, false},
    {"equal", largest, DPT_EQUAL, {S(5, 7)}, false},
    {"broadcast", broadcast, 5, {S(7)}, false},
    {"sum of each row", fold, DPT_SUM, {S(301, 701), S(301, 1)}, false},
    {"sum of each column", fold, DPT_SUM, {S(301, 701), S(701)}, false},
    {"sum of all", fold, DPT_SUM, {S(301, 701), S(1)}, false},
    {"sum of a middle axis", fold, DPT_SUM, {S(3, 37, 5), S(3, 1, 5)}, false},
    {"maximum of the outer axes", fold, DPT_MAXIMUM, {S(3, 7, 5), S(7, 1)}, false},
    {"sum of no rows", fold, DPT_SUM, {S(0, 7), S(7)}, false},
    {"maximum of each row", fold, DPT_MAXIMUM, {S(3, 1031), S(3, 1)}, false},
    {"maximum of each column", fold, DPT_MAXIMUM, {S(131, 7), S(7)}, false},
    {"maximum of all", fold, DPT_MAXIMUM, {S(5, 7), S(1)}, false},
    {"product", product, 0, {S(5, 7), S(7, 3)}, false},
    {"product, a turned", product, TRANSPOSE_A, {S(7, 5), S(7, 3), S(3)}, false},
    {"product, b turned", product, TRANSPOSE_B, {S(67, 131), S(35, 131), S(35)}, false},
    {"product, both turned", product, TRANSPOSE_A | TRANSPOSE_B, {S(7, 5), S(3, 7)}, false},
    {"product with relu", product, TRANSPOSE_B | RELU, {S(19, 7), S(33, 7), S(33)}, false},
    {"product of one row", product, TRANSPOSE_B, {S(1, 7), S(3, 7), S(3)}, false},
    {"product of one column", product, TRANSPOSE_B, {S(5, 1), S(1, 1), S(1)}, false},
    {"product of no rows", product, TRANSPOSE_B, {S(0, 7), S(3, 7), S(3)}, false},
    {"products", product, RELU, {S(3, 5, 7), S(3, 7, 4)}, false},
    {"products, both turned", product, TRANSPOSE_A | TRANSPOSE_B, {S(4, 7, 5), S(4, 67, 7)}, false},
    {"no products", product, TRANSPOSE_B, {S(0, 5, 7), S(0, 3, 7)}, false},
    {"product of dense data", product, TRANSPOSE_B, {S(67, 65), S(66, 65), S(66)}, false},
    {"sparse a", sparse_product, RELU, {S(70, 131), S(131)}, false},
    {"sparse a, b turned", sparse_product, TRANSPOSE_B, {S(131, 70)}, false},
    {"sparse b", sparse_product, DATA_IS_B, {S(131, 70), S(70)}, false},
    {"sparse b, both turned", sparse_product, DATA_IS_B | TRANSPOSE_A | TRANSPOSE_B, {S(70, 67)}, false},
    {"slice", slice, 1, {S(2, 5, 3)}, false},
    {"slice before the start", slice, -2, {S(2, 5, 3)}, false},
    {"slice past the end", slice, 7, {S(2, 5, 3)}, false},
    {"slices of one tensor", slices, 2, {S(3, 7)}, false},
    {"join channels", join, -1, {S(131, 3, 2), S(131, 3, 5)}, false},
    {"join samples", join, 0, {S(2, 3), S(0, 3)}, false},
    {"join more than a node takes", join_many, 51, {S(2, 3)}, false},
    {"channels last", rotate, 2, {S(2, 3, 5, 7)}, false},
    {"channels first", rotate, 3, {S(2, 5, 7, 3)}, false},
    {"channels last, many", rotate, 2, {S(3, 37, 5, 13)}, false},
    {"swap blocks", transpose, 0, {S(2, 3, 4, 5)}, false},
    {"shuffle axes", transpose, 1, {S(2, 3, 4, 5)}, false},
    {"mix rows", mix, 1, {S(2, 4, 19)}, false},
    {"mix elements", mix, -1, {S(3, 4)}, false},
    {"resample up", resample, 37, {S(2, 18, 5)}, false},
    {"resample down", resample, 3, {S(2, 7, 1)}, false},
    {"resample one", resample, 3, {S(2, 1, 4)}, false},
    {"convolve in 1-D", convolve, 1, {S(2, 19, 3), S(4, 3, 3)}, false},
    {"convolve in 2-D", convolve, 1, {S(3, 9, 7, 3), S(5, 3, 3, 3)}, false},
    {"convolve wide", convolve, 1, {S(2, 6, 7, 16), S(16, 16, 3, 3)}, false},
    {"convolve in tiles", convolve, 1, {S(3, 15, 14, 16), S(15, 16, 3, 3)}, false},
    {"convolve in tiles, wide", convolve, 1, {S(2, 7, 43, 31), S(110, 31, 3, 3)}, false},
    {"convolve in tiles in 3-D", convolve, 1, {S(2, 5, 8, 7, 15), S(16, 15, 3, 3, 3)}, false},
    {"convolve in stacks of tiles", convolve, 1, {S(2, 16, 8, 7, 15), S(31, 15, 3, 3, 3)}, false},
    {"convolve in stacks, unpadded", convolve_padded, 0, {S(1, 9, 14, 17, 16), S(16, 16, 2, 3, 3)}, false},
    {"convolve in tiles, unpadded", convolve_padded, 0, {S(1, 6, 14, 17, 16), S(16, 16, 2, 3, 3)}, false},
    {"convolve in tiles, overpadded", convolve_padded, 2, {S(10, 6, 5, 16), S(32, 16, 3, 3)}, false},
    {"convolve one pixel", convolve, 1, {S(2, 3, 3, 5), S(4, 5, 1, 1)}, false},
    {"convolve in 3-D", convolve, 2, {S(2, 7, 6, 9, 8), S(8, 8, 3, 3, 3)}, false},
    {"convolve tap by tap", convolve, 2, {S(2, 3, 4, 129), S(128, 129, 3, 3)}, false},
    {"convolve as a stem", convolve, 2, {S(2, 9, 8, 11, 1), S(8, 1, 7, 7, 7)}, false},
    {"convolve as a shortcut", convolve, 2, {S(2, 5, 4, 3, 3), S(6, 3, 1, 1, 1)}, false},
    {"convolve a tiny image", convolve, 1, {S(1, 2, 1, 2, 5), S(9, 5, 3, 3, 3)}, false},
    {"convolve no samples", convolve, 1, {S(0, 4, 4, 3), S(2, 3, 3, 3)}, false},
    {"convolve in groups", convolve, 1, {S(2, 9, 6), S(4, 3, 3)}, false},
    {"convolve each channel", convolve, 2, {S(2, 7, 6, 16), S(16, 1, 3, 3)}, false},
    {"convolve one pixel in groups", convolve, 1, {S(2, 3, 3, 4), S(6, 2, 1, 1)}, false},
    {"convolve no samples in groups", convolve, 1, {S(0, 9, 6), S(4, 3, 3)}, false},
    {"convolve unevenly", convolve_unevenly, false, {S(2, 7, 6, 3), S(4, 3, 2, 3)}, false},
    {"convolve unevenly in 3-D", convolve_unevenly, false, {S(2, 5, 4, 7, 4), S(6, 2, 2, 3, 2)}, false},
    {"deconvolve", deconvolve, 1, {S(2, 4, 5, 3), S(3, 5, 3, 3)}, false},
    {"deconvolve in 3-D groups", deconvolve, 2, {S(2, 3, 4, 3, 4), S(4, 3, 2, 3, 2)}, false},
    {"max pool unevenly", convolve_unevenly, true, {S(2, 5, 4, 7, 3)}, false},
    {"max pool in 2-D", max_pool, 2, {S(2, 6, 7, 19)}, false},
    {"max pool with overlap", max_pool, 3, {S(2, 5, 4, 7, 3)}, false},
    {"gather", gather, 19, {S(4, 7)}, false},
    {"gather many", gather, 701, {S(9, 301)}, false},
    {"gather from many rows", gather, 2500, {S(1100, 2)}, false},
    {"gather from very many rows", gather, 300, {S(66000, 1)}, false},
    {"gather nothing", gather, 0, {S(4, 7)}, false},
    {"scatter sums", scatter, DPT_SUM, {S(19, 3)}, false},
    {"scatter many", scatter, DPT_SUM, {S(701, 37)}, false},
    {"scatter no rows", scatter, DPT_SUM, {S(0, 3)}, false},
    {"scatter maxima", scatter, DPT_MAXIMUM, {S(19, 3)}, false},
    {"log_softmax within groups", log_softmax_within, 0, {S(19, 4)}, false},
    {"log_softmax within groups, far from 0", log_softmax_within, 90, {S(19, 3)}, false},
    {"contract queries and keys", contract, 0, {S(28, 81), S(28, 81)}, false},
    {"contract wide heads", contract, 0, {S(28, 480), S(28, 480)}, false},
    {"contract queries and pairs", contract, 1, {S(28, 81), S(430, 27)}, false},
    {"contract over heads", contract, 2, {S(28, 3), S(430, 3)}, false},
    {"contract no samples", contract, 0, {S(0, 6), S(0, 6)}, false},
    {"attend", attend, 0, {S(42, 96), S(1190, 32)}, false},
    {"attend with many odd heads", attend, 2, {S(42, 297), S(1190, 22)}, false},
    {"attend for the logarithms", attend, 1, {S(42, 9), S(1190, 2)}, false},
    {"attend in no samples", attend, 2, {S(0, 12), S(0, 8)}, false},
    {"layer norm far from 0", layer_norm, 20, {S(5, 37), S(37), S(37)}, false},
    {"statistics", statistics, false, {S(301, 7, 3)}, false},
    {"statistics, wide and pooled", statistics, true, {S(701, 131)}, false},
    {"statistics of one row", statistics, true, {S(1, 3)}, false},
    {"statistics of no rows", statistics, true, {S(0, 3)}, false},
    {"normalize", normalize, DPT_RELU, {S(9, 7, 24), S(24), S(24)}, false},
    {"normalize odd channels", normalize, DPT_TANH, {S(301, 3, 67), S(67), S(67)}, false},
    {"instance norm", instance_norm, DPT_TANH, {S(3, 9, 7, 5), S(5), S(5)}, false},
    {"instance norm of many samples", instance_norm, DPT_TANH, {S(131, 19, 3), S(3), S(3)}, false},
    {"instance norm of no samples", instance_norm, DPT_TANH, {S(0, 19, 3), S(3), S(3)}, false},
    {"join the resampled", join_resampled, DPT_TANH, {S(3, 7, 8), S(3, 4, 16)}, false},
    {"join the resampled, oddly", join_resampled, DPT_TANH, {S(3, 7, 5), S(3, 4, 2)}, false},
    {"convolve with a bias", convolve_with_bias, DPT_TANH, {S(2, 6, 5, 8), S(8, 8, 3, 3), S(8)}, false},
    {"convolve with a bias and ReLU", convolve_with_bias, DPT_RELU, {S(2, 6, 5, 3), S(5, 3, 3, 3), S(5)}, false},
    {"convolve one pixel with a bias", convolve_with_bias, DPT_TANH, {S(2, 6, 5, 3), S(4, 3, 1, 1), S(4)}, false},
    {"a product of one column", product, TRANSPOSE_B, {S(37, 16), S(1, 16), S(1)}, false},
    {"a fold of many blocks", fold, DPT_SUM, {S(2500, 40), S(40)}, false},
    {"a maximum of many blocks", fold, DPT_MAXIMUM, {S(70001), S(1)}, false},
    {"a fold of rows wider than a block", fold, DPT_SUM, {S(3, 4500), S(3, 1)}, false},
    {"layer norm across warps", layer_norm, 0, {S(9, 300), S(300), S(300)}, false},
    {"mean of an image", mean_of_image, DPT_SQUARE, {S(2, 3, 4, 5)}, false},
    {"add to empty rows", binary, DPT_ADD, {S(3, 0), S(0)}, false},
    {"views", views, 6, {S(2, 3, 5)}, false},
    {"allreduce", allreduce, DPT_SQUARE, {S(5, 7)}, false},
    {"sums of rows", sum_rows, DPT_SQUARE, {S(3, 512)}, false},
    {"the sum of a lone row", sum_rows, DPT_SQUARE, {S(1, 48)}, false},
    {"across stages", across_stages, DPT_SIGMOID, {S(5, 7), S(7, 3)}, false},
    {"a crowded map", crowded, 12, {S(67, 16)}, false},
    {"dropout", dropout, 30, {S(4, 37)}, false},
    {"log_softmax", log_softmax, 0, {S(5, 7)}, false},
    {"log_softmax far from 0, beyond exp's range", log_softmax, 90, {S(5, 7)}, false},
    {"mse", loss, 0, {S(4, 1)}, false},
    {"l1", loss, 1, {S(4, 1)}, false},
    {"huber", loss, 6, {S(4, 1)}, false},
    {"cross entropy of voxels", voxel_loss, 2, {S(2, 3, 3)}, false},
    {"dice and cross entropy", voxel_loss, 7, {S(2, 3, 3)}, false},
    {"cross_entropy", loss, 2, {S(4, 3)}, false},
    {"cross_entropy with weights", loss, 2, {S(4, 3), S(3)}, true},
    {"negative binomial", count_loss, 8, {S(3, 4), S(4)}, false},
    {"bce", mask_loss, 3, {S(3, 4)}, false},
    {"focal", mask_loss, 4, {S(3, 4)}, false},
    {"dice", mask_loss, 5, {S(3, 4)}, false},
};
/* clang-format on */

const int operator_case_count = DPT_COUNT(operator_cases);

/* A sum that went straight to the gradients would be that of a bucket. */
static void sum_activations(dpt_graph *g, dpt_value x, dpt_value place)
{
    dpt_store(g, dpt_scale(g, dpt_allreduce(g, dpt_scale(g, x, -1)), -1), place);
}

static void sum_whole_bucket(dpt_graph *g, dpt_value x, dpt_value place)
{
    dpt_add_shares(g, x, place);
    dpt_allreduce_in_place(g, place);
}

static void sum_sharded_bucket(dpt_graph *g, dpt_value x, dpt_value place)
{
    dpt_add_shares(g, x, place);
    dpt_reduce_scatter(g, place);
}

static void scatter_and_gather(dpt_graph *g, dpt_value x, dpt_value place)
{
    dpt_store(g, x, place);
    dpt_reduce_scatter(g, place);
    dpt_allgather(g, place);
}

const sum_case sum_cases[] = {
    {"a sum of activations", sum_activations, 7, 37},
    {"a whole bucket", sum_whole_bucket, 7, 1031},
    {"a sharded bucket", sum_sharded_bucket, 7, 2048},
    {"a bucket beyond a GPU's tile", sum_sharded_bucket, 4, (1 << 20) + 16},
    {"a bucket of a rank's only share", sum_sharded_bucket, 1, 48},
    {"slices without shares", scatter_and_gather, 0, 48},
};
const int sum_case_count = DPT_COUNT(sum_cases);
