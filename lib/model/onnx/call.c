#include "model/onnx/call.h"

#include <inttypes.h>

enum { MOST_ATTRIBUTES = 64 };

void onnx_refuse(onnx_call *n, dpt_error *error)
{
    n->error = error;
    longjmp(n->way_out, 1);
}

bool onnx_has_input(const onnx_call *n, size_t index)
{
    return index < n->node->n_input && onnx_is_given(n->inputs[index]);
}

onnx_term onnx_input(onnx_call *n, size_t index)
{
    onnx_require(n, onnx_has_input(n, index) && !n->inputs[index].items,
                 "it needs a tensor as input %zu", index + 1);
    return n->inputs[index];
}

onnx_term onnx_input_with(onnx_call *n, size_t index, int axes)
{
    onnx_term x = onnx_input(n, index);
    onnx_require_fit(n, x.shape.axes >= axes, "input %zu has shape %s, but needs at least %d axes",
                     index + 1, dpt_shape_phrase(x.shape).text, axes);
    return x;
}

const double *onnx_known_input(onnx_call *n, size_t index, int64_t *count)
{
    static const double nothing[1];
    *count = 0;
    if (!onnx_has_input(n, index)) {
        return nothing;
    }
    onnx_term x = onnx_input(n, index);
    onnx_require(n, x.known,
                 "its input %s depends on the data or the weights, but dpt must know it to plan",
                 n->node->input[index]);
    *count = dpt_shape_count(x.shape);
    return x.known;
}

double onnx_number_input(onnx_call *n, size_t index, double otherwise)
{
    int64_t count;
    const double *values = onnx_known_input(n, index, &count);
    onnx_require(n, count <= 1, "input %zu must be one number", index + 1);
    return count ? *values : otherwise;
}

int64_t onnx_whole(onnx_call *n, double number)
{
    onnx_require_fit(n, !isnan(number), "a size or a position is not a number");
    return (int64_t)fmax(-INT32_MAX, fmin(number, INT32_MAX));
}

onnx_list onnx_list_input(onnx_call *n, size_t index)
{
    int64_t count;
    int64_t *items = NULL;
    const double *values = onnx_known_input(n, index, &count);
    onnx_try(n, DPT_NEW(n->pool, items, count));
    for (int64_t i = 0; i < count; i++) {
        items[i] = onnx_whole(n, values[i]);
    }
    return (onnx_list){items, count};
}

const Onnx__Attribute *onnx_read_attribute(onnx_call *n, const char *name)
{
    const Onnx__Attribute *found = onnx_attribute(n->node, name);
    for (size_t i = 0; i < n->node->n_attribute && i < MOST_ATTRIBUTES; i++) {
        n->attributes_read |= (uint64_t)(n->node->attribute[i] == found) << i;
    }
    return found;
}

int64_t onnx_integer(onnx_call *n, const char *name, int64_t otherwise)
{
    const Onnx__Attribute *attribute = onnx_read_attribute(n, name);
    return attribute ? onnx_whole(n, (double)attribute->i) : otherwise;
}

double onnx_real(onnx_call *n, const char *name, double otherwise)
{
    const Onnx__Attribute *attribute = onnx_read_attribute(n, name);
    return attribute ? attribute->f : otherwise;
}

onnx_list onnx_integers(onnx_call *n, const char *name)
{
    const Onnx__Attribute *attribute = onnx_read_attribute(n, name);
    size_t count = attribute ? attribute->n_ints : 0;
    int64_t *items = NULL;
    onnx_try(n, DPT_NEW(n->pool, items, count));
    for (size_t i = 0; i < count; i++) {
        items[i] = onnx_whole(n, (double)attribute->ints[i]);
    }
    return (onnx_list){items, (int64_t)count};
}

int onnx_word_among(onnx_call *n, ProtobufCBinaryData word, const char *words)
{
    const char *text = word.len ? (const char *)word.data : "";
    const char *rest = words;
    for (int position = 0; *rest; position++) {
        size_t length = strcspn(rest, " ");
        if (length == word.len && memcmp(rest, text, length) == 0) {
            return position;
        }
        rest += length + (rest[length] == ' ');
    }
    onnx_refuse(n, dpt_fail("dpt lacks '%.*s' here, and has only: %s",
                            (int)dpt_min(64, (int64_t)word.len), text, words));
}

int onnx_choice(onnx_call *n, const char *name, const char *words)
{
    const Onnx__Attribute *attribute = onnx_read_attribute(n, name);
    return attribute ? onnx_word_among(n, attribute->s, words) : 0;
}

void onnx_check_attributes(onnx_call *n)
{
    static const char *const idle[] = {"saturate", "seed", "stash_type", "storage_order"};
    for (int i = 0; i < DPT_COUNT(idle); i++) {
        onnx_read_attribute(n, idle[i]);
    }
    for (size_t i = 0; i < n->node->n_attribute; i++) {
        onnx_require(n, i < MOST_ATTRIBUTES && n->attributes_read >> i & 1,
                     "dpt lacks its attribute %s", n->node->attribute[i]->name);
    }
}

int onnx_axis(onnx_call *n, int64_t axis, int axes)
{
    onnx_require_fit(n, axis >= -axes && axis < axes, "there is no axis %" PRId64 " among %d", axis,
                     axes);
    return (int)(axis < 0 ? axis + axes : axis);
}

unsigned onnx_axes(onnx_call *n, onnx_list list, int axes)
{
    unsigned set = 0;
    for (int64_t i = 0; i < list.count; i++) {
        unsigned bit = 1U << onnx_axis(n, list.items[i], axes);
        onnx_require(n, !(set & bit), "it names an axis twice");
        set |= bit;
    }
    return set;
}

void onnx_append(onnx_call *n, dpt_shape *shape, int64_t size)
{
    onnx_require(n, shape->axes < DPT_MOST_AXES, "it needs more than %d axes", DPT_MOST_AXES);
    shape->size[shape->axes++] = size;
}

int64_t onnx_count(onnx_call *n, dpt_shape shape)
{
    onnx_try(n, dpt_shape_check(shape));
    for (int axis = 0; axis < shape.axes; axis++) {
        onnx_require(n, shape.size[axis] < INT32_MAX, "the shape %s has too long an axis",
                     dpt_shape_phrase(shape).text);
    }
    return dpt_shape_count(shape);
}
