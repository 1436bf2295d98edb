#include "oracle.h"

#include "unit.h"

oracle oracle_new(const dpt_graph *g)
{
    oracle o = {.g = g};
    assert_ok(DPT_NEW(g->pool, o.values, g->tensor_count));
    for (dpt_value value = 1; value < g->tensor_count; value++) {
        const dpt_tensor *tensor = &g->tensors[value];
        assert_ok(DPT_NEW(g->pool, o.values[value], dpt_count_of(g, value)));
        for (int64_t i = 0; tensor->space == DPT_CONSTANTS && i < dpt_count_of(g, value); i++) {
            o.values[value][i] = g->constants[tensor->offset + i];
        }
    }
    return o;
}

static double rectify(dpt_function function, double a, double b)
{
    if (function == DPT_RELU || function == DPT_LEAKY_RELU) {
        return fmax(a, function == DPT_RELU ? 0 : a / 100);
    }
    return b > 0 ? a : function == DPT_GATE ? 0 : a / 100;
}

static double apply(dpt_function function, double a, double b)
{
    static double (*const in_libm[DPT_FUNCTION_COUNT])(double) = {
        [DPT_ABSOLUTE] = fabs, [DPT_EXP] = exp,          [DPT_LOG] = log, [DPT_SQRT] = sqrt,
        [DPT_TANH] = tanh,     [DPT_LOG_GAMMA] = lgamma, [DPT_SIN] = sin, [DPT_COS] = cos,
        [DPT_ATAN] = atan,     [DPT_FLOOR] = floor};
    if (in_libm[function]) {
        return in_libm[function](a);
    }
    switch (function) {
    case DPT_COPY:
        return a;
    case DPT_ADD:
        return a + b;
    case DPT_SUBTRACT:
        return a - b;
    case DPT_MULTIPLY:
        return a * b;
    case DPT_DIVIDE:
        return a / b;
    case DPT_NEGATE:
        return -a;
    case DPT_SQUARE:
        return pow(a, 2);
    case DPT_EXPM1:
        return exp(a) - 1;
    case DPT_POWER:
        return pow(a, b);
    case DPT_SIGMOID:
        return (1 + tanh(a / 2)) / 2;
    case DPT_SOFTPLUS:
        return log(1 + exp(a));
    case DPT_ERF:
        return 1 - erfc(a);
    case DPT_DIGAMMA:
        return (lgamma(a * (1 + 1e-5)) - lgamma(a * (1 - 1e-5))) / (2e-5 * a);
    case DPT_GELU:
        return a * erfc(-a / sqrt(2)) / 2;
    case DPT_GELU_SLOPE:
        return erfc(-a / sqrt(2)) / 2 + a * exp(-a * a / 2) / sqrt(2 * M_PI);
    case DPT_RELU:
    case DPT_GATE:
    case DPT_LEAKY_RELU:
    case DPT_LEAKY_GATE:
        return rectify(function, a, b);
    case DPT_LARGER:
        return fmax(a, b);
    case DPT_SMALLER:
        return fmin(a, b);
    case DPT_ROUND:
        return a - remainder(a, 1);
    case DPT_SIGN:
        return a == 0 ? 0 : copysign(1, a);
    case DPT_EQUAL:
        return a == b;
    case DPT_GREATER:
        return a > b;
    case DPT_PRESENT:
        return !isnan(a);
    default:
        break;
    }
    FAIL("the oracle lacks function %d", function);
}

/* NumPy's rule: which element of `part` lies under an element of `whole`. */
static int64_t under(dpt_shape part, dpt_shape whole, int64_t index)
{
    int64_t position = 0;
    int64_t stride = 1;
    for (int back = 1; back <= part.axes; back++) {
        int64_t size = part.size[part.axes - back];
        position += index % whole.size[whole.axes - back] % size * stride;
        index /= whole.size[whole.axes - back];
        stride *= size;
    }
    return position;
}

static int64_t width_of(dpt_shape shape)
{
    return shape.axes ? shape.size[shape.axes - 1] : 1;
}

static void run_elementwise(const oracle *o, const dpt_node *node, double *y)
{
    dpt_shape shape = dpt_shape_of(o->g, node->outputs[0]);
    dpt_value a = node->inputs[0];
    dpt_value b = node->inputs[node->input_count - 1];
    int64_t width = width_of(shape);
    int64_t a_step = width_of(dpt_shape_of(o->g, a)) > 1;
    int64_t b_step = width_of(dpt_shape_of(o->g, b)) > 1;
    for (int64_t row = 0, count = dpt_shape_count(shape); row < count; row += width) {
        const double *as = &o->values[a][under(dpt_shape_of(o->g, a), shape, row)];
        const double *bs = &o->values[b][under(dpt_shape_of(o->g, b), shape, row)];
        for (int64_t i = 0; i < width; i++) {
            y[row + i] = apply(node->pointwise.function, as[i * a_step], bs[i * b_step]);
        }
    }
}

static void run_fold(const oracle *o, const dpt_node *node, double *y)
{
    bool sums = node->pointwise.fold == DPT_SUM;
    dpt_value x = node->inputs[0];
    for (int64_t i = 0; i < dpt_count_of(o->g, node->outputs[0]); i++) {
        y[i] = sums ? 0 : -INFINITY;
    }
    for (int64_t i = 0; i < dpt_count_of(o->g, x); i++) {
        double *total = &y[under(dpt_shape_of(o->g, node->outputs[0]), dpt_shape_of(o->g, x), i)];
        *total = sums ? *total + o->values[x][i] : fmax(*total, o->values[x][i]);
    }
}

static void run_matmul(const oracle *o, const dpt_node *node, int64_t batch, double *y)
{
    dpt_matmul m = node->matmul;
    const double *a = o->values[node->inputs[0]] + batch * m.rows * m.depth;
    const double *b = o->values[node->inputs[1]] + batch * m.depth * m.columns;
    for (int64_t i = 0; i < m.rows; i++) {
        for (int64_t j = 0; j < m.columns; j++) {
            double sum = node->input_count > 2 ? o->values[node->inputs[2]][j] : 0;
            for (int64_t k = 0; k < m.depth; k++) {
                sum += a[m.transpose_a ? k * m.rows + i : i * m.depth + k] *
                       b[m.transpose_b ? j * m.depth + k : k * m.columns + j];
            }
            y[(batch * m.rows + i) * m.columns + j] = sum;
        }
    }
}

void oracle_run(const oracle *o, bool perturbed)
{
    const dpt_graph *g = o->g;
    for (const dpt_node *node = g->nodes; node < g->nodes + g->node_count; node++) {
        dpt_value output = node->outputs[0];
        double *y = o->values[output];
        if (perturbed && !g->tensors[output].varies) {
            continue;
        }
        if (node->op == DPT_ELEMENTWISE) {
            run_elementwise(o, node, y);
        } else if (node->op == DPT_FOLD) {
            run_fold(o, node, y);
        } else if (node->op == DPT_MATMUL) {
            for (int64_t batch = 0; batch < node->matmul.batches; batch++) {
                run_matmul(o, node, batch, y);
            }
        } else if (node->op == DPT_VIEW || node->op == DPT_VARIABLE || node->op == DPT_ALLREDUCE) {
            memcpy(y, o->values[node->inputs[0]], (size_t)dpt_count_of(g, output) * sizeof *y);
        } else if (node->op == DPT_GATHER || node->op == DPT_SCATTER || node->op == DPT_CONTRACT) {
            oracle_run_ragged(o, node, y);
        } else if (node->op == DPT_ATTENTION) {
            oracle_run_attention(o, node);
        } else if (node->op != DPT_UNIFORM && node->op != DPT_SORT) {
            /* The caller supplies the draws, and a scatter here needs no sort. */
            oracle_run_spatial(o, node, y);
        }
    }
}
