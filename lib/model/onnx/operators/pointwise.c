/* Arithmetic, comparisons and casts. Truth values are 0 and 1. */
#include "model/onnx/terms.h"

/* The option of a comparison: a function, and what is done to its operands and its result. */
enum { SWAPPED = 1 << 8, NEGATED = 1 << 9, FUNCTION = SWAPPED - 1 };

static onnx_term negative(onnx_call *n, onnx_term x)
{
    return onnx_unary(n, DPT_NEGATE, x);
}

static onnx_term truncated(onnx_call *n, onnx_term x)
{
    return onnx_multiply(n, onnx_unary(n, DPT_FLOOR, onnx_unary(n, DPT_ABSOLUTE, x)),
                         onnx_unary(n, DPT_SIGN, x));
}

onnx_term onnx_cast(onnx_call *n, onnx_term x, dpt_dtype type)
{
    if (type == DPT_BOOL && x.type != DPT_BOOL) {
        return onnx_not(n, onnx_not(n, x));
    }
    return dpt_dtype_is_float(x.type) && !dpt_dtype_is_float(type) ? truncated(n, x) : x;
}

/* By gates, so that what is not chosen may be infinite or NaN. */
onnx_term onnx_where(onnx_call *n, onnx_term condition, onnx_term a, onnx_term b)
{
    onnx_term chosen = onnx_gate(n, a, condition);
    return onnx_add(n, chosen, onnx_gate(n, b, onnx_not(n, condition)));
}

/* The gate makes the gradient 0 at 0, as that of PyTorch's norm and std is. */
onnx_term onnx_root(onnx_call *n, onnx_term x)
{
    return onnx_unary(n, DPT_SQRT, onnx_gate(n, x, onnx_not(n, onnx_not(n, x))));
}

static onnx_term root(onnx_call *n)
{
    return onnx_root(n, onnx_input(n, 0));
}

static onnx_term identity(onnx_call *n)
{
    return *ONNX_METADATA(n->node, ONNX_DETACH) ? onnx_detach(n, onnx_input(n, 0))
                                                : onnx_input(n, 0);
}

static onnx_term cast(onnx_call *n)
{
    onnx_try(n, onnx_dtype(onnx_integer(n, "to", 0), &n->type));
    return onnx_cast(n, onnx_input(n, 0), n->type);
}

static onnx_term cast_like(onnx_call *n)
{
    n->type = onnx_input(n, 1).type;
    return onnx_cast(n, onnx_input(n, 0), n->type);
}

/* ONNX cannot stop a gradient, so dpt_onnx.py asks for that by choosing between a tensor and
 * itself. */
static onnx_term where(onnx_call *n)
{
    onnx_term condition = onnx_input(n, 0);
    onnx_term a = onnx_input(n, 1);
    onnx_term b = onnx_input(n, 2);
    n->type = a.type;
    bool stops = dpt_shape_equal(a.shape, condition.shape) &&
                 strcmp(n->node->input[1], n->node->input[2]) == 0;
    return stops ? onnx_detach(n, a) : onnx_where(n, condition, a, b);
}

static onnx_term unary(onnx_call *n)
{
    return onnx_unary(n, (dpt_function)n->option, onnx_input(n, 0));
}

static onnx_term in_turn(onnx_call *n)
{
    onnx_term y = onnx_input(n, 0);
    for (size_t i = 1; i < n->node->n_input; i++) {
        y = onnx_binary(n, (dpt_function)n->option, y, onnx_input(n, i));
    }
    return y;
}

static onnx_term mean(onnx_call *n)
{
    return onnx_with(n, DPT_DIVIDE, in_turn(n), (double)n->node->n_input);
}

static onnx_term divide(onnx_call *n)
{
    return onnx_cast(n, onnx_binary(n, DPT_DIVIDE, onnx_input(n, 0), onnx_input(n, 1)), n->type);
}

static onnx_term modulo(onnx_call *n)
{
    onnx_term a = onnx_input(n, 0);
    onnx_term b = onnx_input(n, 1);
    onnx_term times = onnx_binary(n, DPT_DIVIDE, a, b);
    times = onnx_integer(n, "fmod", 0) ? truncated(n, times) : onnx_unary(n, DPT_FLOOR, times);
    return onnx_subtract(n, a, onnx_multiply(n, times, b));
}

static onnx_term power(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term exponent = onnx_input(n, 1);
    bool is_number = exponent.known && dpt_shape_count(exponent.shape) == 1 &&
                     exponent.shape.axes <= x.shape.axes;
    if (is_number && (*exponent.known == 1 || *exponent.known == 2)) {
        return *exponent.known == 1 ? x : onnx_multiply(n, x, x);
    }
    return onnx_cast(n, onnx_binary(n, DPT_POWER, x, exponent), n->type);
}

static onnx_term compare(onnx_call *n)
{
    bool swapped = n->option & SWAPPED;
    onnx_term y = onnx_binary(n, (dpt_function)(n->option & FUNCTION), onnx_input(n, swapped),
                              onnx_input(n, !swapped));
    n->type = DPT_BOOL;
    return n->option & NEGATED ? onnx_not(n, y) : y;
}

/* Not as the opposite comparison negated, which would hold for NaN. */
static onnx_term compare_or_equal(onnx_call *n)
{
    onnx_term strictly = compare(n);
    return onnx_add(n, strictly, onnx_binary(n, DPT_EQUAL, onnx_input(n, 0), onnx_input(n, 1)));
}

static onnx_term logical_not(onnx_call *n)
{
    return onnx_not(n, onnx_input(n, 0));
}

static onnx_term is_nan(onnx_call *n)
{
    n->type = DPT_BOOL;
    return onnx_not(n, unary(n));
}

static onnx_term is_infinite(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term up =
        onnx_with(n, DPT_EQUAL, x, onnx_integer(n, "detect_positive", 1) ? INFINITY : NAN);
    double down = onnx_integer(n, "detect_negative", 1) ? -INFINITY : NAN;
    n->type = DPT_BOOL;
    return onnx_add(n, up, onnx_with(n, DPT_EQUAL, x, down));
}

static onnx_term ceiling(onnx_call *n)
{
    return negative(n, onnx_unary(n, DPT_FLOOR, negative(n, onnx_input(n, 0))));
}

static onnx_term reciprocal(onnx_call *n)
{
    return onnx_binary(n, DPT_DIVIDE, onnx_number(n, 1), onnx_input(n, 0));
}

static onnx_term tangent(onnx_call *n)
{
    onnx_term sine = onnx_unary(n, DPT_SIN, onnx_input(n, 0));
    return onnx_binary(n, DPT_DIVIDE, sine, onnx_unary(n, DPT_COS, onnx_input(n, 0)));
}

/* Twice the arc tangent of half the angle, which is finite at -1 and 1. */
static onnx_term arc(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term cosine =
        onnx_root(n, onnx_subtract(n, onnx_number(n, 1), onnx_unary(n, DPT_SQUARE, x)));
    onnx_term half = onnx_binary(n, DPT_DIVIDE, x, onnx_with(n, DPT_ADD, cosine, 1));
    half = onnx_unary(n, DPT_ATAN, half);
    return n->option == DPT_SIN ? onnx_scale(n, half, 2)
                                : onnx_with(n, DPT_ADD, onnx_scale(n, half, -2), M_PI_2);
}

/* Of the magnitude, so that nothing cancels. The option is what is added under the root. */
static onnx_term area(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term sign = onnx_number(n, 1);
    if (n->option > 0) {
        sign = onnx_where(n, onnx_binary(n, DPT_GREATER, onnx_number(n, 0), x), onnx_number(n, -1),
                          sign);
    }
    onnx_term root = onnx_root(n, onnx_with(n, DPT_ADD, onnx_unary(n, DPT_SQUARE, x), n->option));
    return onnx_multiply(n, onnx_unary(n, DPT_LOG, onnx_add(n, root, onnx_multiply(n, x, sign))),
                         sign);
}

static onnx_term area_tangent(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term below = onnx_subtract(n, onnx_number(n, 1), x);
    return onnx_scale(
        n, onnx_unary(n, DPT_LOG, onnx_binary(n, DPT_DIVIDE, onnx_with(n, DPT_ADD, x, 1), below)),
        0.5);
}

/* The option joins the two exponentials. For a difference they are less 1, so nothing cancels. */
static onnx_term hyperbolic(onnx_call *n)
{
    dpt_function growth = n->option == DPT_ADD ? DPT_EXP : DPT_EXPM1;
    onnx_term up = onnx_unary(n, growth, onnx_input(n, 0));
    onnx_term down = onnx_unary(n, growth, negative(n, onnx_input(n, 0)));
    return onnx_scale(n, onnx_binary(n, (dpt_function)n->option, up, down), 0.5);
}

static onnx_term clip(onnx_call *n)
{
    onnx_term y = onnx_input(n, 0);
    y = onnx_has_input(n, 1) ? onnx_binary(n, DPT_LARGER, y, onnx_input(n, 1)) : y;
    return onnx_has_input(n, 2) ? onnx_binary(n, DPT_SMALLER, y, onnx_input(n, 2)) : y;
}

const onnx_operator onnx_pointwise_operators[] = {
    {"Abs", unary, DPT_ABSOLUTE},
    {"Acos", arc, DPT_COS},
    {"Acosh", area, -1},
    {"Add", in_turn, DPT_ADD},
    {"And", in_turn, DPT_MULTIPLY},
    {"Asin", arc, DPT_SIN},
    {"Asinh", area, 1},
    {"Atan", unary, DPT_ATAN},
    {"Atanh", area_tangent, 0},
    {"Cast", cast, 0},
    {"CastLike", cast_like, 0},
    {"Ceil", ceiling, 0},
    {"Clip", clip, 0},
    {"Cos", unary, DPT_COS},
    {"Cosh", hyperbolic, DPT_ADD},
    {"Div", divide, 0},
    {"Equal", compare, DPT_EQUAL},
    {"Erf", unary, DPT_ERF},
    {"Exp", unary, DPT_EXP},
    {"Floor", unary, DPT_FLOOR},
    {"Greater", compare, DPT_GREATER},
    {"GreaterOrEqual", compare_or_equal, DPT_GREATER},
    {"Identity", identity, 0},
    {"IsInf", is_infinite, 0},
    {"IsNaN", is_nan, DPT_PRESENT},
    {"Less", compare, DPT_GREATER | SWAPPED},
    {"LessOrEqual", compare_or_equal, DPT_GREATER | SWAPPED},
    {"Log", unary, DPT_LOG},
    {"Max", in_turn, DPT_LARGER},
    {"Mean", mean, DPT_ADD},
    {"Min", in_turn, DPT_SMALLER},
    {"Mod", modulo, 0},
    {"Mul", in_turn, DPT_MULTIPLY},
    {"Neg", unary, DPT_NEGATE},
    {"Not", logical_not, 0},
    {"Or", in_turn, DPT_LARGER},
    {"Pow", power, 0},
    {"Reciprocal", reciprocal, 0},
    {"Relu", unary, DPT_RELU},
    {"Round", unary, DPT_ROUND},
    {"Sigmoid", unary, DPT_SIGMOID},
    {"Sign", unary, DPT_SIGN},
    {"Sin", unary, DPT_SIN},
    {"Sinh", hyperbolic, DPT_SUBTRACT},
    {"Softplus", unary, DPT_SOFTPLUS},
    {"Sqrt", root, 0},
    {"Sub", in_turn, DPT_SUBTRACT},
    {"Sum", in_turn, DPT_ADD},
    {"Tan", tangent, 0},
    {"Tanh", unary, DPT_TANH},
    {"Where", where, 0},
    {"Xor", compare, DPT_EQUAL | NEGATED},
    {0},
};
