/* Operators that take positions from a tensor. A position in the data that is out of range makes
 * the result NaN. */
#include "graph/ragged.h"
#include "model/onnx/terms.h"

#include <inttypes.h>

/* So far below 0 that no sum of strides brings it back. */
static const double nowhere = -1e30;

static onnx_term checked(onnx_call *n, onnx_term indices, int64_t size)
{
    indices = onnx_unary(n, DPT_FLOOR, indices); /* a fraction would grow with its stride */
    for (int64_t i = 0; indices.known && i < dpt_shape_count(indices.shape); i++) {
        onnx_require_fit(n, indices.known[i] >= (double)-size && indices.known[i] < (double)size,
                         "there is no position %g among %" PRId64, indices.known[i], size);
    }
    onnx_term length = onnx_number(n, (double)size);
    onnx_term from_end = onnx_binary(n, DPT_GREATER, onnx_number(n, 0), indices);
    indices = onnx_add(n, indices, onnx_gate(n, length, from_end));
    onnx_term valid = onnx_with(n, DPT_GREATER, indices, -1);
    valid = onnx_gate(n, valid, onnx_binary(n, DPT_GREATER, length, indices));
    return onnx_detach(n, onnx_where(n, valid, indices, onnx_number(n, nowhere)));
}

static onnx_term take_known(onnx_call *n, onnx_term x, int axis, onnx_term indices)
{
    int64_t count = dpt_shape_count(indices.shape);
    dpt_mixing picks = onnx_mixing(n, count);
    bool is_run = count > 0;
    for (int64_t i = 0; i < count; i++) {
        onnx_mixing_add(n, &picks, i, (int64_t)fmax(0, indices.known[i]), 1);
        is_run &= picks.items[i].from == picks.items[0].from + i;
    }
    return is_run ? onnx_slice(n, x, axis, (dpt_range){picks.items[0].from, count})
                  : onnx_mix(n, x, axis, picks);
}

static dpt_value as_rows(onnx_call *n, onnx_term indices)
{
    return onnx_value(n, onnx_with(n, DPT_LARGER, indices, -1), DPT_UNPERMUTED);
}

static onnx_term look_up(onnx_call *n, onnx_term x, int axis, onnx_term indices)
{
    dpt_permutation order = dpt_with_last(x.order, x.shape.axes, ~(1U << axis));
    dpt_shape shape = dpt_permuted_shape(x.shape, order);
    dpt_value table = dpt_flatten(n->g, onnx_value(n, x, order));
    shape.size[0] = dpt_shape_count(indices.shape);
    onnx_count(n, shape);
    dpt_value rows = dpt_gather(n->g, table, as_rows(n, indices));
    onnx_term y = onnx_term_of(n, dpt_reshape(n->g, rows, shape), order);
    onnx_term valid = onnx_with(n, DPT_GREATER, indices, -1);
    return onnx_spoil_unless(n, y, onnx_along(n, valid, axis, shape.axes));
}

/* The axes of the indices, which are checked, take the place of that axis. */
static onnx_term take(onnx_call *n, onnx_term x, int axis, onnx_term indices)
{
    dpt_shape shape = {0};
    for (int i = 0; i < x.shape.axes; i++) {
        for (int k = 0; k < (i == axis ? indices.shape.axes : 1); k++) {
            onnx_append(n, &shape, i == axis ? indices.shape.size[k] : x.shape.size[i]);
        }
    }
    return onnx_reshape(n, (indices.known ? take_known : look_up)(n, x, axis, indices), shape);
}

static onnx_term gather(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    int axis = onnx_axis(n, onnx_integer(n, "axis", 0), x.shape.axes);
    return take(n, x, axis, checked(n, onnx_input(n, 1), x.shape.size[axis]));
}

/* Adds the next axis to positions in row-major order. */
static onnx_term descend(onnx_call *n, onnx_term flat, int64_t size, onnx_term positions)
{
    return onnx_add(n, onnx_scale(n, flat, (double)size), checked(n, positions, size));
}

/* Where each index points within the flattened `x`, given that it stands for one axis. */
static onnx_term rows_of_elements(onnx_call *n, dpt_shape shape, int axis, onnx_term indices)
{
    onnx_term flat = onnx_number(n, 0);
    onnx_require_fit(n, indices.shape.axes == shape.axes, "its indices need the axes of its data");
    for (int i = 0; i < shape.axes; i++) {
        flat =
            descend(n, flat, shape.size[i],
                    i == axis ? indices : onnx_positions(n, indices.shape.size[i], i, shape.axes));
    }
    return flat;
}

static onnx_term gather_elements(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term indices = onnx_input(n, 1);
    int axis = onnx_axis(n, onnx_integer(n, "axis", 0), x.shape.axes);
    dpt_shape one_each = x.shape;
    one_each.size[axis] = 1;
    n->crossed = 1U << axis;
    if (!dpt_shape_equal(indices.shape, one_each)) {
        onnx_term rows = rows_of_elements(n, x.shape, axis, indices);
        return take(n, onnx_along(n, x, 0, 1), 0, rows);
    }
    /* As when a class picks its score. A fold has no limit on the rows. */
    indices = checked(n, indices, x.shape.size[axis]);
    onnx_term positions = onnx_positions(n, x.shape.size[axis], axis, x.shape.axes);
    x = onnx_fold(n, DPT_SUM, onnx_gate(n, x, onnx_binary(n, DPT_EQUAL, indices, positions)),
                  1U << axis);
    return onnx_spoil_unless(n, x, onnx_with(n, DPT_GREATER, indices, -1));
}

/* Joins the leading axes of `x` that tuples of indices go along, and gives each tuple's row. */
static onnx_term rows_of_tuples(onnx_call *n, onnx_term *x, int64_t shared)
{
    onnx_term tuples = onnx_input_with(n, 1, 1);
    int last = tuples.shape.axes - 1;
    int64_t used = shared + tuples.shape.size[last];
    onnx_require_fit(n, shared >= 0 && shared <= last && used > shared && used <= x->shape.axes,
                     "its indices do not suit the shape %s", dpt_shape_phrase(x->shape).text);
    onnx_term flat = onnx_number(n, 0);
    for (int i = 0; i < used; i++) {
        flat = descend(n, flat, x->shape.size[i],
                       i < shared ? onnx_positions(n, tuples.shape.size[i], i, last + 1)
                                  : onnx_slice(n, tuples, last, (dpt_range){i - shared, 1}));
    }
    dpt_shape shape = DPT_SHAPE(dpt_count_between(x->shape, 0, (int)used));
    for (int64_t i = used; i < x->shape.axes; i++) {
        onnx_append(n, &shape, x->shape.size[i]);
    }
    *x = onnx_reshape(n, *x, shape);
    return onnx_squeeze(n, flat, 1U << last);
}

static onnx_term gather_tuples(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term rows = rows_of_tuples(n, &x, onnx_integer(n, "batch_dims", 0));
    return take(n, x, 0, rows);
}

static onnx_term scatter(onnx_call *n, dpt_fold fold, onnx_term x, onnx_term rows, int64_t count)
{
    dpt_value value = onnx_value(n, x, DPT_UNPERMUTED);
    return onnx_term_of(n, dpt_scatter(n->g, fold, value, as_rows(n, rows), count), DPT_UNPERMUTED);
}

/* Puts the node's updates into rows of `x`, which is its data in another shape. */
static onnx_term update_rows(onnx_call *n, onnx_term x, onnx_term rows)
{
    enum { REPLACE, ADD, LARGEST, SMALLEST };
    int mode = onnx_choice(n, "reduction", "none add max min");
    int64_t count = x.shape.size[0];
    int64_t width = dpt_count_between(x.shape, 1, x.shape.axes);
    double sign = mode == SMALLEST ? -1 : 1;
    x = onnx_reshape(n, x, DPT_SHAPE(count, width));
    rows = onnx_along(n, rows, 0, 2);
    onnx_term valid = onnx_with(n, DPT_GREATER, rows, -1);
    onnx_term updates = onnx_reshape(n, onnx_input(n, 2), DPT_SHAPE(rows.shape.size[0], width));
    if (mode >= LARGEST) {
        x = onnx_add(n, x, scatter(n, DPT_SUM, onnx_only_nan(n, updates), rows, count));
    }
    updates =
        scatter(n, mode <= ADD ? DPT_SUM : DPT_MAXIMUM, onnx_scale(n, updates, sign), rows, count);
    updates = onnx_scale(n, updates, sign);
    static const dpt_function functions[] = {DPT_ADD, DPT_ADD, DPT_LARGER, DPT_SMALLER};
    x = mode == REPLACE ? onnx_gate(n, x, onnx_not(n, scatter(n, DPT_SUM, valid, rows, count))) : x;
    x = onnx_binary(n, functions[mode], x, updates);
    x = onnx_spoil_unless(n, x, onnx_not(n, onnx_fold(n, DPT_SUM, onnx_not(n, valid), 1)));
    return onnx_reshape(n, x, onnx_input(n, 0).shape);
}

static onnx_term scatter_tuples(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    onnx_term rows = rows_of_tuples(n, &x, 0);
    return update_rows(n, x, rows);
}

static onnx_term scatter_elements(onnx_call *n)
{
    onnx_term x = onnx_input(n, 0);
    int axis = onnx_axis(n, onnx_integer(n, "axis", 0), x.shape.axes);
    onnx_term rows = rows_of_elements(n, x.shape, axis, onnx_input(n, 1));
    n->crossed = 1U << axis;
    return update_rows(n, onnx_along(n, x, 0, 1), rows);
}

static onnx_term one_hot(onnx_call *n)
{
    onnx_term indices = onnx_cast(n, onnx_input(n, 0), DPT_I64);
    onnx_term values = onnx_reshape(n, onnx_input(n, 2), DPT_SHAPE(2));
    int64_t depth = onnx_whole(n, onnx_number_input(n, 1, NAN));
    dpt_shape shape = {0};
    int axis = onnx_axis(n, onnx_integer(n, "axis", -1), indices.shape.axes + 1);
    for (int i = 0; i <= indices.shape.axes; i++) {
        onnx_append(n, &shape, i == axis ? 1 : indices.shape.size[i - (i > axis)]);
    }
    onnx_term classes = onnx_positions(n, depth, axis, shape.axes);
    indices = checked(n, onnx_reshape(n, indices, shape), depth);
    onnx_term off = onnx_slice(n, values, 0, (dpt_range){0, 1});
    onnx_term on = onnx_slice(n, values, 0, (dpt_range){1, 1});
    onnx_term y = onnx_where(n, onnx_binary(n, DPT_EQUAL, indices, classes), on, off);
    n->type = onnx_input(n, 2).type;
    return onnx_spoil_unless(n, y, onnx_with(n, DPT_GREATER, indices, -1));
}

const onnx_operator onnx_index_operators[] = {
    {"Gather", gather, 0},
    {"GatherElements", gather_elements, 0},
    {"GatherND", gather_tuples, 0},
    {"OneHot", one_hot, 0},
    {"ScatterElements", scatter_elements, 0},
    {"ScatterND", scatter_tuples, 0},
    {0},
};
