/* Shape rules of the spatial operators. Their gradients are in backward.c. */
#include "graph/spatial.h"

#include <inttypes.h>

static int64_t count_between(dpt_shape shape, int first, int end)
{
    int64_t count = 1;
    for (int axis = first; axis < end; axis++) {
        count *= shape.size[axis];
    }
    return count;
}

/* Makes a node along an axis, and gives the axis a new size. */
static dpt_value along(dpt_graph *g, dpt_node node, int axis, int64_t size)
{
    dpt_shape shape = dpt_shape_of(g, node.inputs[0]);
    axis += axis < 0 ? shape.axes : 0;
    if (axis < 0 || axis >= shape.axes) {
        dpt_graph_check(
            g, dpt_fail("a tensor of shape %s lacks an axis", dpt_shape_phrase(shape).text));
        return 0;
    }
    node.line.axis = axis;
    node.line.outer = count_between(shape, 0, axis);
    node.line.inner = count_between(shape, axis + 1, shape.axes);
    node.line.from = shape.size[axis];
    node.line.to = shape.size[axis] = size;
    return dpt_node_add(g, node, shape);
}

static int64_t size_along(const dpt_graph *g, dpt_value x, int axis)
{
    dpt_shape shape = dpt_shape_of(g, x);
    axis += axis < 0 ? shape.axes : 0;
    return axis >= 0 && axis < shape.axes ? shape.size[axis] : -1;
}

dpt_value dpt_slice(dpt_graph *g, dpt_value x, int axis, dpt_range range)
{
    if (range.first == 0 && range.count == size_along(g, x, axis)) {
        return x;
    }
    return along(g, (dpt_node){.op = DPT_SLICE, .inputs = {x}, .line.first = range.first}, axis,
                 range.count);
}

static bool agree_across(dpt_shape a, dpt_shape b, int axis)
{
    axis += axis < 0 ? a.axes : 0;
    if (axis >= 0 && axis < a.axes) {
        a.size[axis] = b.size[axis];
    }
    return dpt_shape_equal(a, b);
}

dpt_value dpt_join(dpt_graph *g, const dpt_value *parts, int count, int axis)
{
    if (count == 1) {
        return parts[0];
    }
    if (count > DPT_MOST_OPERANDS) {
        dpt_value halves[2];
        halves[0] = dpt_join(g, parts, count / 2, axis);
        halves[1] = dpt_join(g, parts + count / 2, count - count / 2, axis);
        return dpt_join(g, halves, 2, axis);
    }
    dpt_node node = {.op = DPT_JOIN};
    int64_t size = 0;
    for (int i = 0; i < count; i++) {
        if (!agree_across(dpt_shape_of(g, parts[0]), dpt_shape_of(g, parts[i]), axis)) {
            return dpt_refuse(g, "join", dpt_shape_of(g, parts[0]), dpt_shape_of(g, parts[i]));
        }
        node.inputs[i] = parts[i];
        size += size_along(g, parts[i], axis);
    }
    return along(g, node, axis, size);
}

dpt_value dpt_rotate(dpt_graph *g, dpt_value x, int axis, int cut)
{
    dpt_shape shape = dpt_shape_of(g, x);
    dpt_shape rotated = shape;
    for (int i = axis; i < shape.axes; i++) {
        rotated.size[i] = shape.size[axis + (i - axis + cut - axis) % (shape.axes - axis)];
    }
    dpt_line line = {.axis = axis,
                     .outer = count_between(shape, 0, axis),
                     .from = count_between(shape, axis, cut),
                     .inner = count_between(shape, cut, shape.axes)};
    if (line.from == 1 || line.inner == 1) {
        return dpt_reshape(g, x, rotated);
    }
    return dpt_node_add(g, (dpt_node){.op = DPT_TRANSPOSE, .inputs = {x}, .line = line}, rotated);
}

dpt_value dpt_resample(dpt_graph *g, dpt_value x, int axis, int64_t size)
{
    return size == size_along(g, x, axis)
               ? x
               : along(g, (dpt_node){.op = DPT_RESAMPLE, .inputs = {x}}, axis, size);
}

/* Completes a stencil that has its sizes, and makes the node. */
static dpt_value slide(dpt_graph *g, dpt_node node, int64_t stride, int64_t padding)
{
    dpt_stencil *stencil = &node.stencil;
    dpt_shape shape = dpt_shape_of(g, node.inputs[0]);
    dpt_shape result = shape;
    stencil->axes = shape.axes - 2;
    if (stencil->axes < 1 || stencil->axes > 3) {
        dpt_graph_check(g,
                        dpt_fail("a tensor of shape %s is no image", dpt_shape_phrase(shape).text));
        return 0;
    }
    stencil->samples = shape.size[0];
    stencil->channels = shape.size[shape.axes - 1];
    for (int i = 0; i < 3; i++) {
        int axis = i - 2 + stencil->axes;
        stencil->input[i] = axis > 0 ? shape.size[axis] : 1;
        stencil->size[i] = axis > 0 ? stencil->size[i] : 1;
        stencil->stride[i] = axis > 0 ? stride : 1;
        stencil->padding[i] = axis > 0 ? padding : 0;
        int64_t room = stencil->input[i] + 2 * stencil->padding[i] - stencil->size[i];
        if (room < 0) {
            dpt_graph_check(g, dpt_fail("the image has shrunk to %" PRId64
                                        " along an axis, too little for another layer; use fewer "
                                        "levels or larger images",
                                        stencil->input[i]));
            return 0;
        }
        stencil->output[i] = room / stencil->stride[i] + 1;
        if (axis > 0) {
            result.size[axis] = stencil->output[i];
        }
    }
    result.size[shape.axes - 1] = stencil->filters;
    return dpt_node_add(g, node, result);
}

dpt_value dpt_convolve(dpt_graph *g, dpt_value image, dpt_value weights, int64_t stride,
                       int64_t padding)
{
    dpt_shape shape = dpt_shape_of(g, image);
    dpt_shape filters = dpt_shape_of(g, weights);
    if (shape.axes < 3 || filters.axes != shape.axes ||
        filters.size[1] != shape.size[shape.axes - 1]) {
        return dpt_refuse(g, "convolve", shape, filters);
    }
    if (count_between(filters, 2, filters.axes) == 1 && stride == 1 && padding == 0) {
        dpt_value rows = dpt_reshape(
            g, image, DPT_SHAPE(count_between(shape, 0, shape.axes - 1), filters.size[1]));
        shape.size[shape.axes - 1] = filters.size[0];
        return dpt_reshape(g, dpt_product(g, rows, false, dpt_flatten(g, weights), true, 0), shape);
    }
    dpt_node node = {
        .op = DPT_CONVOLUTION, .inputs = {image, weights}, .stencil.filters = filters.size[0]};
    for (int i = 0; i < 3; i++) {
        node.stencil.size[i] = filters.size[filters.axes - 3 + i];
    }
    return slide(g, node, stride, padding);
}

dpt_value dpt_max_pool(dpt_graph *g, dpt_value image, int64_t size, int64_t stride, int64_t padding)
{
    dpt_stencil stencil = {.filters = size_along(g, image, -1), .size = {size, size, size}};
    return slide(g, (dpt_node){.op = DPT_MAX_POOL, .inputs = {image}, .stencil = stencil}, stride,
                 padding);
}

dpt_statistics dpt_statistics_of(dpt_graph *g, dpt_value x, bool pooled)
{
    int64_t channels = dpt_max(0, size_along(g, x, -1));
    dpt_value all =
        dpt_node_add(g, (dpt_node){.op = DPT_STATISTICS, .inputs = {x}, .pooled = pooled},
                     DPT_SHAPE(DPT_STATISTIC_COUNT * channels));
    dpt_value parts[DPT_STATISTIC_COUNT];
    for (int i = 0; i < DPT_STATISTIC_COUNT; i++) {
        parts[i] = dpt_slice(g, i > DPT_VARIANCE ? dpt_detach(g, all) : all, 0,
                             (dpt_range){i * channels, channels});
    }
    return (dpt_statistics){parts[DPT_MEAN], parts[DPT_VARIANCE], parts[DPT_UNBIASED_VARIANCE],
                            parts[DPT_SHARE]};
}
