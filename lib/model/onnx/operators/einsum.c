/* Einsum, as products of terms that each have an axis for every label. */
#include "model/onnx/terms.h"

#include <ctype.h>

/* A letter for each axis. Those of an ellipsis get the codes below that of the space. */
struct labels {
    char of_axis[DPT_MOST_AXES + 1];
    int count;
};

static void add_label(onnx_call *n, struct labels *labels, char label)
{
    onnx_require(n, labels->count < DPT_MOST_AXES, "it has more than %d labels", DPT_MOST_AXES);
    labels->of_axis[labels->count++] = label;
}

/* An ellipsis stands for the axes that have no letter, or where `axes` is -1 for `hidden` ones. */
static struct labels parse_labels(onnx_call *n, const char *text, int axes, int hidden)
{
    struct labels labels = {{0}, 0};
    int letters = 0;
    for (const char *c = text; *c; c++) {
        letters += isalpha((unsigned char)*c) != 0;
    }
    for (const char *c = text; *c; c++) {
        if (isalpha((unsigned char)*c)) {
            add_label(n, &labels, *c);
        } else if (strncmp(c, "...", 3) == 0) {
            for (int left = axes < 0 ? hidden : axes - letters; left > 0; left--) {
                add_label(n, &labels, (char)left);
            }
            c += 2;
        } else {
            onnx_require(n, *c == ' ', "its equation is damaged");
        }
    }
    onnx_require_fit(n, axes < 0 || labels.count == axes, "'%s' does not name %d axes", text, axes);
    return labels;
}

static int place_among(const struct labels *labels, char label)
{
    const char *found = strchr(labels->of_axis, label);
    return found ? (int)(found - labels->of_axis) : -1;
}

/* Gives a term an axis for each of all the labels. One that it has twice takes the diagonal. */
static onnx_term spread(onnx_call *n, onnx_term x, struct labels own, const struct labels *all)
{
    dpt_shape shape = dpt_shape_widen((dpt_shape){0}, all->count);
    dpt_permutation order = DPT_UNPERMUTED;
    for (int i = 0, count = 0; i < all->count; i++) {
        int first = place_among(&own, all->of_axis[i]);
        for (int axis = 0; axis < own.count; axis++) {
            if (own.of_axis[axis] != all->of_axis[i]) {
                continue;
            }
            order.from[count++] = axis;
            shape.size[i] = x.shape.size[first];
            if (axis != first) {
                onnx_term rows = onnx_positions(n, shape.size[i], first, own.count);
                onnx_term columns = onnx_positions(n, shape.size[i], axis, own.count);
                x = onnx_gate(n, x, onnx_binary(n, DPT_EQUAL, rows, columns));
                x = onnx_fold(n, DPT_SUM, x, 1U << axis);
            }
        }
    }
    return onnx_reshape(n, onnx_transpose(n, x, order), shape);
}

/* Without a right side, it has the ellipsis and then the letters that occur once, sorted. */
static struct labels result_labels(onnx_call *n, const char *text, const int *uses)
{
    int hidden = 0;
    while (hidden < DPT_MOST_AXES && uses[hidden + 1]) {
        hidden++;
    }
    struct labels labels = parse_labels(n, text ? text : "...", -1, hidden);
    for (char c = 'A'; !text && c <= 'z'; c++) {
        if (uses[(int)c] == 1) {
            add_label(n, &labels, c);
        }
    }
    for (int i = 0; i < labels.count; i++) {
        onnx_require(n,
                     uses[(int)labels.of_axis[i]] && place_among(&labels, labels.of_axis[i]) == i,
                     "its equation is damaged");
    }
    return labels;
}

static onnx_term einsum(onnx_call *n)
{
    const Onnx__Attribute *equation = onnx_read_attribute(n, "equation");
    dpt_buffer text = {.pool = n->pool};
    struct labels *own = NULL;
    int uses[128] = {0};
    onnx_require(n, equation, "it has no equation");
    onnx_try(n, dpt_buffer_add(&text, equation->s.data, equation->s.len));
    onnx_try(n, DPT_NEW(n->pool, own, n->node->n_input + 1));
    char *rest = text.data;
    char *arrow = strstr(rest, "->");
    if (arrow) {
        *arrow = '\0';
    }
    size_t count = 0;
    for (; rest; count++) {
        int axes = onnx_input(n, count).shape.axes;
        own[count] = parse_labels(n, strsep(&rest, ","), axes, 0);
        for (int axis = 0; axis < axes; axis++) {
            uses[(int)own[count].of_axis[axis]]++;
        }
    }
    struct labels all = result_labels(n, arrow ? arrow + 2 : NULL, uses);
    int kept = all.count;
    for (int label = 1; label < DPT_COUNT(uses); label++) {
        if (uses[label] && place_among(&all, (char)label) < 0) {
            add_label(n, &all, (char)label);
        }
    }
    onnx_term y = {0};
    for (size_t i = 0; i < count; i++) {
        unsigned finished = 0;
        for (int axis = 0; axis < own[i].count; axis++) {
            int place = place_among(&all, own[i].of_axis[axis]);
            finished |= --uses[(int)own[i].of_axis[axis]] == 0 && place >= kept ? 1U << place : 0;
        }
        onnx_term x = spread(n, onnx_input(n, i), own[i], &all);
        y = i == 0     ? onnx_fold(n, DPT_SUM, x, finished)
            : finished ? onnx_contract(n, y, x, finished)
                       : onnx_multiply(n, y, x);
    }
    return onnx_squeeze(n, y, onnx_axes_from(kept, all.count));
}

const onnx_operator onnx_einsum_operators[] = {{"Einsum", einsum, 0}, {0}};
