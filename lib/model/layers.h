/* Layers with PyTorch's tensor names, shapes and initial distributions. */
#ifndef DPT_MODEL_LAYERS_H
#define DPT_MODEL_LAYERS_H

#include "graph/spatial.h"

/* nn.Linear. The format names the layer. */
DPT_PRINTF(4, 5)
dpt_value dpt_linear(dpt_graph *g, dpt_value x, int64_t outputs, const char *format, ...);

/* Square or cubic filters, with the padding that keeps an image's size at a stride of 1. */
typedef struct dpt_filters {
    int64_t count, size, stride;
    bool biased;
    enum { DPT_AS_LINEAR, DPT_KAIMING } start; /* the second is normal, by the fan-out */
} dpt_filters;

typedef struct dpt_conv_tensors {
    dpt_value weight, bias;
} dpt_conv_tensors;

dpt_conv_tensors dpt_conv_tensors_of(dpt_graph *g, int spatial_axes, int64_t channels,
                                     dpt_filters filters, const char *name);

/* nn.Conv2d and nn.Conv3d, on channels-last images. */
dpt_value dpt_conv(dpt_graph *g, dpt_value image, dpt_filters filters, const char *name);

/* Where batch norm takes its statistics from. The first leaves the running ones as they are. */
typedef enum dpt_norm_source {
    DPT_RUNNING_STATISTICS,
    DPT_ALL_RANKS,
    DPT_THIS_RANK
} dpt_norm_source;

/* nn.BatchNorm along the last axis. A layer whose statistics are frozen always uses those. */
dpt_value dpt_batch_norm(dpt_graph *g, dpt_value x, dpt_norm_source source, const char *name);

/* Samples x channels. */
dpt_value dpt_mean_of_image(dpt_graph *g, dpt_value image);

static inline int64_t dpt_channels_of(const dpt_graph *g, dpt_value image)
{
    dpt_shape shape = dpt_shape_of(g, image);
    return shape.axes ? shape.size[shape.axes - 1] : 1;
}

/* Without keys it does nothing. */
dpt_value dpt_dropout(dpt_graph *g, dpt_value x, dpt_value keys, double probability);

/* Along the last axis. */
dpt_value dpt_log_softmax(dpt_graph *g, dpt_value x);

#endif
