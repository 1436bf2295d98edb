#include "graph/backward.h"

#include "graph/axis_ops.h"
#include "graph/ragged.h"
#include "graph/sums.h"

#include <math.h>

/* Builds the gradient of one input from `dy`, that of the output; 0 where it is zero. */
typedef dpt_value gradient_rule(dpt_graph *g, const dpt_node *node, int input, dpt_value dy);

static dpt_value view_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    return dpt_reshape(g, dy, dpt_shape_of(g, node->inputs[input]));
}

/* The caller makes it 0 where the base is 0, and it might be infinite. */
static dpt_value power_slope(dpt_graph *g, const dpt_node *node, int input)
{
    dpt_value a = node->inputs[0];
    dpt_value y = node->outputs[0];
    if (input == 0) {
        return dpt_multiply(g, node->inputs[1], dpt_binary(g, DPT_DIVIDE, y, a));
    }
    return dpt_multiply(g, y, dpt_unary(g, DPT_LOG, a));
}

static dpt_value erf_slope(dpt_graph *g, dpt_value a)
{
    return dpt_scale(g,
                     dpt_unary(g, DPT_EXP, dpt_unary(g, DPT_NEGATE, dpt_unary(g, DPT_SQUARE, a))),
                     M_2_SQRTPI);
}

static dpt_value one_plus_square(dpt_graph *g, dpt_value a)
{
    return dpt_add(g, dpt_unary(g, DPT_SQUARE, a), dpt_scalar(g, 1));
}

static dpt_value slope_of(dpt_graph *g, dpt_function function, dpt_value a, dpt_value y)
{
    switch (function) {
    case DPT_SQUARE:
        return dpt_add(g, a, a);
    case DPT_ABSOLUTE:
        return dpt_unary(g, DPT_SIGN, a);
    case DPT_EXP:
        return y;
    case DPT_SIGMOID:
        return dpt_subtract(g, y, dpt_unary(g, DPT_SQUARE, y));
    case DPT_SOFTPLUS:
        return dpt_unary(g, DPT_SIGMOID, a);
    case DPT_ERF:
        return erf_slope(g, a);
    case DPT_LOG_GAMMA:
        return dpt_unary(g, DPT_DIGAMMA, a);
    case DPT_SIN:
        return dpt_unary(g, DPT_COS, a);
    case DPT_GELU:
        return dpt_unary(g, DPT_GELU_SLOPE, a);
    default:
        return 0;
    }
}

static dpt_value function_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value a = node->inputs[0];
    dpt_value b = node->inputs[1];
    dpt_value y = node->outputs[0];
    switch (node->pointwise.function) {
    case DPT_COPY:
    case DPT_ADD:
        return dy;
    case DPT_SUBTRACT:
        return input == 0 ? dy : dpt_unary(g, DPT_NEGATE, dy);
    case DPT_MULTIPLY:
        return dpt_multiply(g, dy, input == 0 ? b : a);
    case DPT_DIVIDE:
        dy = dpt_binary(g, DPT_DIVIDE, dy, b);
        return input == 0 ? dy : dpt_unary(g, DPT_NEGATE, dpt_multiply(g, dy, y));
    case DPT_NEGATE:
        return dpt_unary(g, DPT_NEGATE, dy);
    case DPT_SQUARE:
    case DPT_ABSOLUTE:
    case DPT_EXP:
    case DPT_SIGMOID:
    case DPT_SOFTPLUS:
    case DPT_ERF:
    case DPT_LOG_GAMMA:
    case DPT_SIN:
    case DPT_GELU:
        return dpt_multiply(g, dy, slope_of(g, node->pointwise.function, a, y));
    case DPT_EXPM1:
        return dpt_add(g, dy, dpt_multiply(g, dy, y));
    case DPT_LOG:
        return dpt_binary(g, DPT_DIVIDE, dy, a);
    case DPT_SQRT:
        return dpt_binary(g, DPT_DIVIDE, dy, dpt_add(g, y, y));
    case DPT_POWER:
        return dpt_gate(g, dpt_multiply(g, dy, power_slope(g, node, input)),
                        dpt_unary(g, DPT_ABSOLUTE, a));
    case DPT_TANH:
        return dpt_subtract(g, dy, dpt_multiply(g, dy, dpt_unary(g, DPT_SQUARE, y)));
    case DPT_DIGAMMA:
    case DPT_GELU_SLOPE:
        dpt_graph_check(g, dpt_fail("the slope of log gamma or of GELU has no gradient"));
        break;
    case DPT_RELU:
        return dpt_gate(g, dy, y); /* by the output, so that the input need not be kept */
    case DPT_LEAKY_RELU:
        return dpt_binary(g, DPT_LEAKY_GATE, dy, y);
    case DPT_GATE:
    case DPT_LEAKY_GATE:
        return input == 0 ? dpt_binary(g, node->pointwise.function, dy, b) : 0;
    case DPT_LARGER:
    case DPT_SMALLER: /* of equals the first is taken */
        a = dpt_binary(g, DPT_EQUAL, a, y);
        return dpt_gate(g, dy, input == 0 ? a : dpt_subtract(g, dpt_scalar(g, 1), a));
    case DPT_COS:
        return dpt_unary(g, DPT_NEGATE, dpt_multiply(g, dy, dpt_unary(g, DPT_SIN, a)));
    case DPT_ATAN:
        return dpt_binary(g, DPT_DIVIDE, dy, one_plus_square(g, a));
    case DPT_FLOOR:
    case DPT_ROUND:
    case DPT_SIGN:
    case DPT_EQUAL:
    case DPT_GREATER:
    case DPT_PRESENT:
    case DPT_FUNCTION_COUNT:
        break;
    }
    return 0;
}

static dpt_value elementwise_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value gradient = function_gradient(g, node, input, dy);
    return gradient ? dpt_fold_to(g, DPT_SUM, gradient, dpt_shape_of(g, node->inputs[input])) : 0;
}

static dpt_value fold_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value x = node->inputs[input];
    if (node->pointwise.fold == DPT_SUM) {
        return dpt_broadcast(g, dy, dpt_shape_of(g, x));
    }
    dpt_value largest = dpt_binary(g, DPT_EQUAL, x, node->outputs[0]);
    dpt_value ties = dpt_fold_to(g, DPT_SUM, largest, dpt_shape_of(g, dy));
    return dpt_gate(g, dpt_binary(g, DPT_DIVIDE, dy, ties), largest);
}

static dpt_value matmul_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value a = node->inputs[0];
    dpt_value b = node->inputs[1];
    bool transpose_a = node->matmul.transpose_a;
    bool transpose_b = node->matmul.transpose_b;
    if (input == 0) {
        return transpose_a ? dpt_product(g, b, transpose_b, dy, true, 0)
                           : dpt_product(g, dy, false, b, !transpose_b, 0);
    }
    if (input == 1) {
        return transpose_b ? dpt_product(g, dy, true, a, transpose_a, 0)
                           : dpt_product(g, a, !transpose_a, dy, false, 0);
    }
    return dpt_fold_to(g, DPT_SUM, dy, dpt_shape_of(g, node->inputs[input]));
}

static dpt_value join_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_range range = {0};
    for (int i = 0; i <= input; i++) {
        range = (dpt_range){range.first + range.count,
                            dpt_shape_of(g, node->inputs[i]).size[node->line.axis]};
    }
    return dpt_slice(g, dy, node->line.axis, range);
}

static dpt_value transpose_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_line line = node->line;
    dy = dpt_reshape(g, dy, DPT_SHAPE(line.outer, line.to, line.from, line.inner));
    return dpt_reshape(g, dpt_transpose(g, dy, (dpt_permutation){{0, 2, 1, 3}}),
                       dpt_shape_of(g, node->inputs[input]));
}

static dpt_value mix_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    (void)input;
    dpt_mixture mixture =
        dpt_mixture_in(g->constants + dpt_storage_of(g, node->inputs[1])->offset, node->line.to);
    dpt_mixing reversed = {.size = node->line.from};
    for (int64_t to = 0; to < node->line.to; to++) {
        for (int64_t k = (int64_t)mixture.starts[to]; k < (int64_t)mixture.starts[to + 1]; k++) {
            dpt_mixing_add(g, &reversed,
                           (dpt_ingredient){(int64_t)mixture.sources[k], to, mixture.weights[k]});
        }
    }
    return dpt_mix(g, dy, node->line.axis, reversed);
}

static dpt_value stencil_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_node reversed = *node;
    reversed.direction = input == 0 ? DPT_TO_INPUT : DPT_TO_WEIGHTS;
    if (node->op == DPT_MAX_POOL) {
        reversed.inputs[1] = node->outputs[0];
        reversed.inputs[2] = dy;
    } else if (node->direction == DPT_TO_INPUT) { /* a transposed convolution: dy is the image */
        reversed.direction = input == 0 ? DPT_FORWARD : DPT_TO_WEIGHTS;
        reversed.inputs[0] = dy;
        reversed.inputs[1] = node->inputs[!input];
    } else {
        reversed.inputs[input] = dy;
    }
    return dpt_node_add(g, reversed, dpt_shape_of(g, node->inputs[input]));
}

static dpt_value gather_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    return input == 0 ? dpt_scatter(g, DPT_SUM, dy, node->inputs[1], node->lookup.rows) : 0;
}

static dpt_value scatter_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value indices = node->inputs[1];
    if (input > 0) {
        return 0;
    }
    if (node->lookup.fold == DPT_SUM) {
        return dpt_gather(g, dy, indices);
    }
    dpt_value largest =
        dpt_binary(g, DPT_EQUAL, node->inputs[0], dpt_gather(g, node->outputs[0], indices));
    dpt_value ties = dpt_scatter(g, DPT_SUM, largest, indices, node->lookup.rows);
    return dpt_gate(g, dpt_gather(g, dpt_binary(g, DPT_DIVIDE, dy, ties), indices), largest);
}

/* The factor and the result change places. */
static dpt_value contract_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    if (input == 2) {
        return 0;
    }
    dpt_node swapped = *node;
    swapped.inputs[input] = dy;
    swapped.contraction.indexing[input] = node->contraction.indexing[2];
    swapped.contraction.indexing[2] = node->contraction.indexing[input];
    return dpt_node_add(g, swapped, dpt_shape_of(g, node->inputs[input]));
}

static dpt_value statistics_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    dpt_value all = node->outputs[0];
    int64_t channels = dpt_count_of(g, all) / DPT_STATISTIC_COUNT;
    dy = dpt_slice(g, dy, 0, (dpt_range){0, DPT_UNBIASED_VARIANCE * channels});
    dy = node->pooled ? dpt_allreduce(g, dy) : dy;
    dpt_value mean = dpt_slice(g, all, 0, (dpt_range){DPT_MEAN * channels, channels});
    dpt_value share = dpt_slice(g, all, 0, (dpt_range){DPT_SHARE * channels, channels});
    dpt_value of_mean = dpt_slice(g, dy, 0, (dpt_range){DPT_MEAN * channels, channels});
    dpt_value of_variance = dpt_slice(g, dy, 0, (dpt_range){DPT_VARIANCE * channels, channels});
    dpt_value offset = dpt_multiply(g, of_mean, share);
    dpt_value slope = dpt_multiply(g, dpt_add(g, of_variance, of_variance), share);
    return dpt_add(g, dpt_multiply(g, dpt_subtract(g, node->inputs[input], mean), slope), offset);
}

static dpt_value allreduce_gradient(dpt_graph *g, const dpt_node *node, int input, dpt_value dy)
{
    (void)node;
    (void)input;
    return dpt_allreduce(g, dy);
}

/* One node gives both gradients, from those of both outputs. */
static void pass_back_attention(dpt_graph *g, const dpt_node *node, dpt_sums *sums)
{
    dpt_value of_mixed = dpt_sums_total(sums, node->outputs[0]);
    dpt_value of_logarithms = dpt_sums_total(sums, node->outputs[1]);
    if (!of_mixed && !of_logarithms) {
        return;
    }
    dpt_node reversed = *node;
    reversed.direction = DPT_TO_INPUT;
    reversed.inputs[DPT_ATTENTION_LOGARITHMS] = node->outputs[1];
    reversed.inputs[DPT_ATTENTION_OF_MIXED] =
        of_mixed ? of_mixed : dpt_broadcast(g, dpt_scalar(g, 0), dpt_shape_of(g, node->outputs[0]));
    reversed.inputs[DPT_ATTENTION_OF_LOGARITHMS] = of_logarithms;
    dpt_value gradients[2];
    gradients[0] = dpt_node_add(g, reversed, dpt_shape_of(g, node->inputs[0]));
    gradients[1] = dpt_node_add_output(g, dpt_shape_of(g, node->inputs[1]));
    for (int input = 0; input < 2 && !g->error; input++) {
        if (g->tensors[node->inputs[input]].varies) {
            dpt_sums_add(sums, node->inputs[input], gradients[input]);
        }
    }
}

static gradient_rule *const rules[DPT_OPERATOR_COUNT] = {
    [DPT_VIEW] = view_gradient,
    [DPT_VARIABLE] = view_gradient,
    [DPT_ELEMENTWISE] = elementwise_gradient,
    [DPT_FOLD] = fold_gradient,
    [DPT_MATMUL] = matmul_gradient,
    [DPT_JOIN] = join_gradient,
    [DPT_TRANSPOSE] = transpose_gradient,
    [DPT_MIX] = mix_gradient,
    [DPT_CONVOLUTION] = stencil_gradient,
    [DPT_MAX_POOL] = stencil_gradient,
    [DPT_GATHER] = gather_gradient,
    [DPT_SCATTER] = scatter_gradient,
    [DPT_CONTRACT] = contract_gradient,
    [DPT_STATISTICS] = statistics_gradient,
    [DPT_ALLREDUCE] = allreduce_gradient,
};

/* A slice has no rule, as its gradient is kept as a piece of its input's. */
static void pass_back(dpt_graph *g, const dpt_node *node, dpt_value dy, dpt_sums *sums)
{
    if (node->op == DPT_SLICE && g->tensors[node->inputs[0]].varies) {
        dpt_sums_add_piece(sums, node->inputs[0], node->line, dy);
    }
    /* Last input first: a bias's fold then follows the map that made `dy`, and fuses with it. */
    for (int input = node->input_count - 1; rules[node->op] && input >= 0; input--) {
        dpt_value x = node->inputs[input];
        dpt_value dx = g->tensors[x].varies ? rules[node->op](g, node, input, dy) : 0;
        if (dx) {
            dpt_sums_add(sums, x, dx);
        }
    }
}

void dpt_backward(dpt_graph *g, dpt_value objective, dpt_gradient_hook *hook, void *context)
{
    DPT_SCOPED_POOL(scratch);
    dpt_sums sums = {.g = g, .pool = scratch};
    if (!dpt_graph_check(g, DPT_NEW(scratch, sums.of, g->tensor_count))) {
        return;
    }
    int last = g->node_count - 1;
    dpt_sums_add(&sums, objective, dpt_broadcast(g, dpt_scalar(g, 1), dpt_shape_of(g, objective)));
    for (int i = last; i >= 0 && !g->error; i--) {
        dpt_node node = g->nodes[i]; /* a copy, as adding nodes moves the array */
        g->stage = node.stage;
        if (node.op == DPT_ATTENTION) {
            pass_back_attention(g, &node, &sums);
            continue;
        }
        dpt_value dy = dpt_sums_total(&sums, node.outputs[0]);
        if (dy && node.op == DPT_MATMUL) {
            g->nodes[i].matmul.may_hide_nan = g->tensors[node.inputs[1]].varies;
        }
        if (dy) {
            pass_back(g, &node, dy, &sums);
        }
        if (node.op == DPT_VARIABLE) {
            dy = dy ? dy : dpt_broadcast(g, dpt_scalar(g, 0), dpt_shape_of(g, node.outputs[0]));
            hook(context, g, node.tag, dy);
        }
    }
}
