/* The activations that take more than one of the graph's functions. */
#include "model/onnx/terms.h"

/* The input where it is positive, plus what a function makes of the rest. */
static onnx_term rectify(onnx_call *n, dpt_function function, double inner, onnx_term outer)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term above = onnx_unary(n, DPT_RELU, x);
    onnx_term below = onnx_scale(n, onnx_with(n, DPT_SMALLER, x, 0), inner);
    below = function == DPT_COPY ? below : onnx_unary(n, function, below);
    return onnx_add(n, above, onnx_multiply(n, below, outer));
}

static onnx_term leaky_relu(onnx_call *n)
{
    return rectify(n, DPT_COPY, 1, onnx_number(n, onnx_real(n, "alpha", 0.01)));
}

static onnx_term parametric_relu(onnx_call *n)
{
    return rectify(n, DPT_COPY, 1, onnx_input(n, 1));
}

/* With the option it is Celu. */
static onnx_term elu(onnx_call *n)
{
    double alpha = onnx_real(n, "alpha", 1);
    return rectify(n, DPT_EXPM1, n->option ? 1 / alpha : 1, onnx_number(n, alpha));
}

static onnx_term selu(onnx_call *n)
{
    onnx_term y = rectify(n, DPT_EXPM1, 1, onnx_number(n, onnx_real(n, "alpha", 1.67326324)));
    return onnx_scale(n, y, onnx_real(n, "gamma", 1.05070099));
}

static onnx_term thresholded_relu(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    return onnx_gate(n, x, onnx_with(n, DPT_GREATER, x, onnx_real(n, "alpha", 1)));
}

static onnx_term ramp(onnx_call *n, double slope, double offset)
{
    onnx_term y = onnx_with(n, DPT_ADD, onnx_scale(n, onnx_input(n, 0), slope), offset);
    return onnx_with(n, DPT_SMALLER, onnx_unary(n, DPT_RELU, y), 1);
}

static onnx_term hard_sigmoid(onnx_call *n)
{
    return ramp(n, onnx_real(n, "alpha", 0.2), onnx_real(n, "beta", 0.5));
}

static onnx_term hard_swish(onnx_call *n)
{
    return onnx_multiply(n, onnx_input(n, 0), ramp(n, 1.0 / 6, 0.5));
}

static onnx_term softsign(onnx_call *n)
{
    return onnx_binary(n, DPT_DIVIDE, onnx_input(n, 0),
                       onnx_with(n, DPT_ADD, onnx_unary(n, DPT_ABSOLUTE, onnx_input(n, 0)), 1));
}

static onnx_term mish(onnx_call *n)
{
    return onnx_multiply(n, onnx_input(n, 0),
                         onnx_unary(n, DPT_TANH, onnx_unary(n, DPT_SOFTPLUS, onnx_input(n, 0))));
}

/* The approximation's (1 + tanh z) / 2 is the sigmoid of 2 z. */
static onnx_term gelu(onnx_call *n)
{
    if (onnx_choice(n, "approximate", "none tanh") == 0) {
        return onnx_unary(n, DPT_GELU, onnx_input(n, 0));
    }
    onnx_term x = onnx_input(n, 0);
    onnx_term bend =
        onnx_with(n, DPT_ADD, onnx_scale(n, onnx_unary(n, DPT_SQUARE, x), 0.044715), 1);
    onnx_term z = onnx_scale(n, onnx_multiply(n, x, bend), sqrt(8 / M_PI));
    return onnx_multiply(n, x, onnx_unary(n, DPT_SIGMOID, z));
}

const onnx_operator onnx_activation_operators[] = {
    {"Celu", elu, true},
    {"Elu", elu, false},
    {"Gelu", gelu, 0},
    {"HardSigmoid", hard_sigmoid, 0},
    {"HardSwish", hard_swish, 0},
    {"LeakyRelu", leaky_relu, 0},
    {"Mish", mish, 0},
    {"PRelu", parametric_relu, 0},
    {"Selu", selu, 0},
    {"Softsign", softsign, 0},
    {"ThresholdedRelu", thresholded_relu, 0},
    {0},
};
