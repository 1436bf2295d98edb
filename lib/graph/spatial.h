/* Operators along axes and over images. An image is samples x 1 to 3 spatial axes x channels. */
#ifndef DPT_GRAPH_SPATIAL_H
#define DPT_GRAPH_SPATIAL_H

#include "graph/operators.h"

/* A negative axis counts from the end. What a slice takes from beyond the axis is 0. */
dpt_value dpt_slice(dpt_graph *g, dpt_value x, int axis, dpt_range range);
dpt_value dpt_join(dpt_graph *g, const dpt_value *parts, int count, int axis);
/* Moves the axes from `axis` to before `cut` behind all others. */
dpt_value dpt_rotate(dpt_graph *g, dpt_value x, int axis, int cut);
/* Linear interpolation to another size. */
dpt_value dpt_resample(dpt_graph *g, dpt_value x, int axis, int64_t size);

/* The weights are filters x channels x their spatial sizes, as in PyTorch. */
dpt_value dpt_convolve(dpt_graph *g, dpt_value image, dpt_value weights, int64_t stride,
                       int64_t padding);
dpt_value dpt_max_pool(dpt_graph *g, dpt_value image, int64_t size, int64_t stride,
                       int64_t padding);

/* Of each channel over all other axes, and if `pooled` over all ranks. */
typedef struct dpt_statistics {
    dpt_value mean, variance;
    dpt_value unbiased_variance, share; /* no gradient flows through these two */
} dpt_statistics;

dpt_statistics dpt_statistics_of(dpt_graph *g, dpt_value x, bool pooled);

#endif
