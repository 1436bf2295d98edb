/* A model's named tensors, and their places in the arena of weights.
 *
 * A first graph declares them. After dpt_parameters_lay_out, later graphs find them by name. */
#ifndef DPT_GRAPH_PARAMETERS_H
#define DPT_GRAPH_PARAMETERS_H

#include "base/names.h"
#include "graph/graph.h"

typedef struct dpt_parameter {
    const char *name;
    dpt_shape shape;
    double bound; /* it starts uniform between -bound and bound */
    bool frozen;
    int64_t offset;
} dpt_parameter;

/* The arena holds trained vectors, then other trained tensors, then frozen ones. Gradients and
 * each moment of the optimizer mirror the trained part. Starts as {.pool}. */
typedef struct dpt_parameters {
    dpt_pool *pool;
    dpt_parameter *items;
    dpt_names names;
    int count;
    bool laid_out;
    int64_t vectors_end, trained_end, end;
} dpt_parameters;

/* No parameter lies below this offset. The same floats of the gradients travel with them. */
enum { DPT_SPARE_FLOATS = 16 };

/* The variable's tag is the parameter's index. */
dpt_value dpt_parameter_named(dpt_graph *g, const char *name, dpt_shape shape, double bound);

/* Freezes what a shell pattern matches, as a whole name or as the layers before a dot. */
DPT_CHECKED dpt_error *dpt_parameters_freeze(dpt_parameters *parameters, const char *pattern);
DPT_CHECKED dpt_error *dpt_parameters_lay_out(dpt_parameters *parameters);

/* Draws initial weights. A tensor's depend only on the seed and its name. */
void dpt_parameters_draw(const dpt_parameters *parameters, int64_t seed, float *weights);

#endif
