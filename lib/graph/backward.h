/* Derives gradients by appending their operators to the graph. */
#ifndef DPT_GRAPH_BACKWARD_H
#define DPT_GRAPH_BACKWARD_H

#include "graph/graph.h"

/* Called once for each variable, as soon as its gradient is complete. It may add nodes. */
typedef void dpt_gradient_hook(void *context, dpt_graph *g, int tag, dpt_value gradient);

/* Differentiates the sum of the elements of `objective`. */
void dpt_backward(dpt_graph *g, dpt_value objective, dpt_gradient_hook *hook, void *context);

#endif
