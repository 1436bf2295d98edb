/* Dropout and noise. Both act only in training, whatever the node says of its mode. */
#include "model/onnx/terms.h"

/* Uniform draws in the shape of the output. Each sample has its own, in the plain order of its
 * elements, wherever they lie among the others'. */
static onnx_term draw(onnx_call *n, dpt_shape shape)
{
    const onnx_growth *growth = n->growth;
    onnx_require(n, growth && growth->axis >= 0,
                 "it draws for a tensor that is the same for all samples, such as a weight");
    int64_t each = dpt_shape_count(growth->of_two) / 2;
    int64_t inner = growth->within * dpt_count_between(shape, growth->axis + 1, shape.axes);
    dpt_shape drawn = DPT_SHAPE(n->rows, each / dpt_max(1, inner), inner);
    onnx_count(n, drawn);
    dpt_value draws = dpt_uniform(n->g, n->keys, drawn);
    return onnx_reshape(n, onnx_term_of(n, draws, (dpt_permutation){{1, 0, 2, 3, 4, 5, 6, 7}}),
                        shape);
}

static onnx_term dropout(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    double ratio = onnx_number_input(n, 1, 0.5);
    onnx_require(n, ratio >= 0 && ratio <= 1, "its ratio is not from 0 to 1");
    bool drops = n->keys && ratio > 0 && onnx_number_input(n, 2, 1) != 0;
    onnx_term kept = drops ? onnx_with(n, DPT_GREATER, draw(n, x.shape), ratio) : onnx_number(n, 1);
    if (n->node->n_output > 1) {
        n->outputs[1] = onnx_broadcast(n, kept, x.shape);
    }
    return drops ? onnx_scale(n, onnx_gate(n, x, kept), ratio < 1 ? 1 / (1 - ratio) : 0) : x;
}

/* By the method of Box and Muller. */
static onnx_term normal_like(onnx_call *n)
{
    dpt_shape shape = onnx_input(n, 0).shape;
    double mean = onnx_real(n, "mean", 0);
    double deviation = onnx_real(n, "scale", 1);
    onnx_read_attribute(n, "dtype");
    n->type = DPT_F32;
    if (!n->keys) {
        return onnx_broadcast(n, onnx_number(n, mean), shape);
    }
    onnx_term radius = onnx_unary(n, DPT_LOG, onnx_subtract(n, onnx_number(n, 1), draw(n, shape)));
    radius = onnx_unary(n, DPT_SQRT, onnx_scale(n, radius, -2 * deviation * deviation));
    onnx_term turn = onnx_unary(n, DPT_COS, onnx_scale(n, draw(n, shape), 2 * M_PI));
    return onnx_with(n, DPT_ADD, onnx_multiply(n, radius, turn), mean);
}

const onnx_operator onnx_random_operators[] = {
    {"Dropout", dropout, 0},
    {"RandomNormalLike", normal_like, 0},
    {0},
};
