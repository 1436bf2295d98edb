/* Sums, extremes and softmaxes along axes. */
#include "model/onnx/terms.h"

enum { SUM, MEAN, LARGEST, SMALLEST, PRODUCT, L1, L2, SQUARES, LOG_SUM, LOG_SUM_EXP };

/* Below it, as for all that a mask hides, the C library's exponential is ten times slower. */
static const double least_exponent = -87;

onnx_term onnx_mean(onnx_call *n, onnx_term x, unsigned axes)
{
    double count = 1;
    for (int axis = 0; axis < x.shape.axes; axis++) {
        count *= axes >> axis & 1 ? (double)x.shape.size[axis] : 1;
    }
    return onnx_with(n, DPT_DIVIDE, onnx_fold(n, DPT_SUM, x, axes), count);
}

static onnx_term extreme(onnx_call *n, onnx_term x, unsigned axes, double sign)
{
    return onnx_scale(n, onnx_fold(n, DPT_MAXIMUM, onnx_scale(n, x, sign), axes), sign);
}

static onnx_term extreme_or_nan(onnx_call *n, onnx_term x, unsigned axes, double sign)
{
    x = onnx_with_last(n, x, axes); /* once for both folds */
    onnx_term spoilt = onnx_fold(n, DPT_SUM, onnx_only_nan(n, x), axes);
    return onnx_add(n, extreme(n, x, axes, sign), spoilt);
}

/* By halves, so that zeros and signs need no care, in the gradient either. */
static onnx_term product_along(onnx_call *n, onnx_term x, int axis)
{
    int64_t size = x.shape.size[axis];
    if (size <= 1) {
        return size ? x : onnx_with(n, DPT_ADD, onnx_fold(n, DPT_SUM, x, 1U << axis), 1);
    }
    onnx_term front = onnx_slice(n, x, axis, (dpt_range){0, size / 2});
    onnx_term back = onnx_slice(n, x, axis, (dpt_range){size / 2, size / 2});
    onnx_term y = product_along(n, onnx_multiply(n, front, back), axis);
    return size % 2 ? onnx_multiply(n, y, onnx_slice(n, x, axis, (dpt_range){size - 1, 1})) : y;
}

/* Takes off the largest, where that is finite, so that no exponential overflows. */
static onnx_term lowered(onnx_call *n, onnx_term x, unsigned axes, onnx_term *shift)
{
    x = onnx_with_last(n, x, axes);
    *shift = onnx_fold(n, DPT_MAXIMUM, onnx_detach(n, x), axes);
    *shift = onnx_gate(n, *shift, onnx_with(n, DPT_GREATER, *shift, -INFINITY));
    return onnx_subtract(n, x, *shift);
}

static onnx_term log_of_sum(onnx_call *n, onnx_term x, unsigned axes)
{
    return onnx_unary(n, DPT_LOG, onnx_fold(n, DPT_SUM, x, axes));
}

static onnx_term reduce_as(onnx_call *n, int kind, onnx_term x, unsigned axes)
{
    onnx_term shift;
    switch (kind) {
    case MEAN:
        return onnx_cast(n, onnx_mean(n, x, axes), n->type);
    case LARGEST:
    case SMALLEST:
        return extreme_or_nan(n, x, axes, kind == LARGEST ? 1 : -1);
    case PRODUCT:
        for (int axis = 0; axis < x.shape.axes; axis++) {
            x = axes >> axis & 1 ? product_along(n, x, axis) : x;
        }
        return x;
    case L1:
    case SQUARES:
        return onnx_fold(n, DPT_SUM, onnx_unary(n, kind == L1 ? DPT_ABSOLUTE : DPT_SQUARE, x),
                         axes);
    case L2:
        return onnx_root(n, reduce_as(n, SQUARES, x, axes));
    case LOG_SUM:
        return log_of_sum(n, x, axes);
    case LOG_SUM_EXP:
        x = log_of_sum(n, onnx_unary(n, DPT_EXP, lowered(n, x, axes, &shift)), axes);
        return onnx_add(n, x, shift);
    default:
        return onnx_fold(n, DPT_SUM, x, axes);
    }
}

/* The axes are an attribute up to opset 17, and an input after it. */
static onnx_term reduce(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_list listed = onnx_integers(n, "axes");
    unsigned axes = onnx_axes(n, listed.count ? listed : onnx_list_input(n, 1), x.shape.axes);
    if (!onnx_integer(n, "noop_with_empty_axes", 0) && !axes) {
        axes = onnx_axes_from(0, x.shape.axes);
    }
    x = reduce_as(n, n->option, x, axes);
    return onnx_integer(n, "keepdims", 1) ? x : onnx_squeeze(n, x, axes);
}

static onnx_term pool_whole(onnx_call *n)
{
    onnx_term x = onnx_input_with(n, 0, 2);
    return reduce_as(n, n->option, x, onnx_axes_from(2, x.shape.axes));
}

/* NaN counts as the extreme, as in PyTorch. */
static onnx_term position_of_extreme(onnx_call *n)
{
    onnx_term x = onnx_detach(n, onnx_input(n, 0));
    int axis = onnx_axis(n, onnx_integer(n, "axis", 0), x.shape.axes);
    bool takes_last = onnx_integer(n, "select_last_index", 0);
    onnx_term found = onnx_binary(n, DPT_EQUAL, x, reduce_as(n, n->option, x, 1U << axis));
    found = onnx_add(n, found, onnx_not(n, onnx_unary(n, DPT_PRESENT, x)));
    onnx_term positions = onnx_positions(n, x.shape.size[axis], axis, x.shape.axes);
    x = onnx_where(n, found, positions, onnx_number(n, takes_last ? -INFINITY : INFINITY));
    x = extreme(n, x, 1U << axis, takes_last ? 1 : -1);
    n->type = DPT_I64;
    return onnx_integer(n, "keepdims", 1) ? x : onnx_squeeze(n, x, 1U << axis);
}

onnx_term onnx_log_softmax(onnx_call *n, onnx_term x, int axis)
{
    onnx_term shift;
    x = lowered(n, x, 1U << axis, &shift);
    return onnx_subtract(n, x, log_of_sum(n, onnx_unary(n, DPT_EXP, x), 1U << axis));
}

static onnx_term softmax(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term shift;
    int axis = onnx_axis(n, onnx_integer(n, "axis", -1), x.shape.axes);
    n->crossed = 1U << axis;
    if (n->option == LOG_SUM_EXP) {
        return onnx_log_softmax(n, x, axis);
    }
    x = onnx_with(n, DPT_LARGER, lowered(n, x, n->crossed, &shift), least_exponent);
    x = onnx_unary(n, DPT_EXP, x);
    /* A sum is at least 1 unless all is masked, and then PyTorch's attention gives 0 too. */
    return onnx_binary(n, DPT_DIVIDE, x,
                       onnx_with(n, DPT_LARGER, onnx_fold(n, DPT_SUM, x, n->crossed), 1));
}

/* Each round adds what lies twice as far back. */
static onnx_term cumulative_sum(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    int axis = onnx_axis(n, onnx_whole(n, onnx_number_input(n, 1, NAN)), x.shape.axes);
    int64_t size = x.shape.size[axis];
    int64_t back = onnx_integer(n, "reverse", 0) ? 1 : -1;
    n->crossed = 1U << axis;
    x = onnx_integer(n, "exclusive", 0) ? onnx_slice(n, x, axis, (dpt_range){back, size}) : x;
    for (int64_t distance = 1; distance < size; distance *= 2) {
        x = onnx_add(n, x, onnx_slice(n, x, axis, (dpt_range){back * distance, size}));
    }
    return x;
}

const onnx_operator onnx_reduction_operators[] = {
    {"ArgMax", position_of_extreme, LARGEST},
    {"ArgMin", position_of_extreme, SMALLEST},
    {"CumSum", cumulative_sum, 0},
    {"GlobalAveragePool", pool_whole, MEAN},
    {"GlobalMaxPool", pool_whole, LARGEST},
    {"LogSoftmax", softmax, LOG_SUM_EXP},
    {"ReduceL1", reduce, L1},
    {"ReduceL2", reduce, L2},
    {"ReduceLogSum", reduce, LOG_SUM},
    {"ReduceLogSumExp", reduce, LOG_SUM_EXP},
    {"ReduceMax", reduce, LARGEST},
    {"ReduceMean", reduce, MEAN},
    {"ReduceMin", reduce, SMALLEST},
    {"ReduceProd", reduce, PRODUCT},
    {"ReduceSum", reduce, SUM},
    {"ReduceSumSquare", reduce, SQUARES},
    {"Softmax", softmax, SUM},
    {0},
};
