/* Layers with PyTorch's tensor names, shapes and initial distributions. */
#ifndef DPT_MODEL_LAYERS_H
#define DPT_MODEL_LAYERS_H

#include "graph/operators.h"

/* nn.Linear. The format names the layer. */
DPT_PRINTF(4, 5)
dpt_value dpt_linear(dpt_graph *g, dpt_value x, int64_t outputs, const char *format, ...);

/* Without keys it does nothing. */
dpt_value dpt_dropout(dpt_graph *g, dpt_value x, dpt_value keys, double probability);

/* Along the last axis. */
dpt_value dpt_log_softmax(dpt_graph *g, dpt_value x);

#endif
