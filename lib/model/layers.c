#include "model/layers.h"

#include "base/text.h"
#include "graph/parameters.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

dpt_value dpt_linear(dpt_graph *g, dpt_value x, int64_t outputs, const char *format, ...)
{
    char layer[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(layer, sizeof layer, format, arguments);
    va_end(arguments);
    int64_t inputs = dpt_shape_of(g, x).size[1];
    double bound = 1 / sqrt((double)inputs);
    dpt_value weight = dpt_parameter_named(g, dpt_phrase_of("%s.weight", layer).text,
                                           DPT_SHAPE(outputs, inputs), bound);
    dpt_value bias =
        dpt_parameter_named(g, dpt_phrase_of("%s.bias", layer).text, DPT_SHAPE(outputs), bound);
    return dpt_product(g, x, false, weight, true, bias);
}

dpt_value dpt_dropout(dpt_graph *g, dpt_value x, dpt_value keys, double probability)
{
    if (!keys || probability == 0) {
        return x;
    }
    dpt_value draws = dpt_uniform(g, keys, dpt_shape_of(g, x));
    dpt_value kept = dpt_binary(g, DPT_GREATER, draws, dpt_scalar(g, probability));
    return dpt_scale(g, dpt_gate(g, x, kept), 1 / (1 - probability));
}

dpt_value dpt_log_softmax(dpt_graph *g, dpt_value x)
{
    dpt_value shifted = dpt_subtract(g, x, dpt_fold_last(g, DPT_MAXIMUM, dpt_detach(g, x)));
    dpt_value total = dpt_fold_last(g, DPT_SUM, dpt_unary(g, DPT_EXP, shifted));
    return dpt_subtract(g, shifted, dpt_unary(g, DPT_LOG, total));
}
