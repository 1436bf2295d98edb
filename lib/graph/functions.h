/* The element-wise functions, as one table from which every backend makes its kernels.
 *
 * A row is X(NAME, expression of the floats a and b). A function of one operand ignores b. */
#ifndef DPT_GRAPH_FUNCTIONS_H
#define DPT_GRAPH_FUNCTIONS_H

#include "graph/gamma.h"

/* The slope of a leaky ReLU below 0, as PyTorch has it by default. */
#define DPT_LEAK 0.01F

/* The normal distribution's tail is its density times a polynomial, to within 1e-7: formula 26.2.17
 * of Abramowitz and Stegun. So both terms take one exponential. */
DPT_FORMULA float dpt_gelu_slope(float x)
{
    float density = 0.39894228F * expf(-0.5F * x * x);
    float t = 1 / (1 + 0.2316419F * fabsf(x));
    float higher = 1.781477937F + t * (-1.821255978F + t * 1.330274429F);
    float tail = density * t * (0.319381530F + t * (-0.356563782F + t * higher));
    return (x > 0 ? 1 - tail : tail) + x * density;
}

/* clang-format off */
#define DPT_FUNCTIONS(X)                                                                           \
    X(COPY, a)                                                                                     \
    X(ADD, a + b)                                                                                  \
    X(SUBTRACT, a - b)                                                                             \
    X(MULTIPLY, a * b)                                                                             \
    X(DIVIDE, a / b)                                                                               \
    X(NEGATE, -a)                                                                                  \
    X(SQUARE, a * a)                                                                               \
    X(ABSOLUTE, fabsf(a))                                                                          \
    X(EXP, expf(a))                                                                                \
    X(EXPM1, expm1f(a))                                                                            \
    X(LOG, logf(a))                                                                                \
    X(SQRT, sqrtf(a))                                                                              \
    X(POWER, powf(a, b))                                                                           \
    X(SIGMOID, 1.0F / (1.0F + expf(-a)))                                                           \
    X(TANH, tanhf(a))                                                                              \
    X(SOFTPLUS, (a > 0.0F ? a : 0.0F) + log1pf(expf(-fabsf(a))))                                   \
    X(ERF, erff(a))                                                                                \
    X(LOG_GAMMA, dpt_log_gamma(a))                                                                 \
    X(DIGAMMA, dpt_digamma(a))                                                                     \
    X(GELU, 0.5F * a * (1.0F + erff(a * 0.70710678F)))                                             \
    X(GELU_SLOPE, dpt_gelu_slope(a))                                                               \
    X(RELU, a < 0.0F ? 0.0F : a)                                                                   \
    X(GATE, b > 0.0F ? a : 0.0F) /* unlike a product, a shut gate also stops NaN */                \
    X(LEAKY_RELU, a < 0.0F ? DPT_LEAK * a : a)                                                     \
    X(LEAKY_GATE, b > 0.0F ? a : DPT_LEAK * a)                                                     \
    X(LARGER, b > a || isnan(b) ? b : a)                                                           \
    X(SMALLER, b < a || isnan(b) ? b : a)                                                          \
    X(SIN, sinf(a))                                                                                \
    X(COS, cosf(a))                                                                                \
    X(ATAN, atanf(a))                                                                              \
    X(FLOOR, floorf(a))                                                                            \
    X(ROUND, rintf(a))                                                                             \
    X(SIGN, (a > 0.0F ? 1.0F : 0.0F) - (a < 0.0F ? 1.0F : 0.0F))                                   \
    X(EQUAL, a == b ? 1.0F : 0.0F)                                                                 \
    X(GREATER, a > b ? 1.0F : 0.0F)                                                                \
    X(PRESENT, isnan(a) ? 0.0F : 1.0F)

typedef enum dpt_function {
#define DPT_FUNCTION_NAME(name, expression) DPT_##name,
    DPT_FUNCTIONS(DPT_FUNCTION_NAME)
#undef DPT_FUNCTION_NAME
    DPT_FUNCTION_COUNT
} dpt_function;
/* clang-format on */

#endif
