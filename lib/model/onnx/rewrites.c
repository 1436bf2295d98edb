/* Two habits of PyTorch's default exporter that are undone before a graph is stored. */
#include "base/text.h"
#include "model/onnx/exports.h"

#include <math.h>

enum { CHAIN = 3 };    /* the nodes of a dropout that is spelt out */
enum { A_TENSOR = 4 }; /* ONNX's code for that type of attribute */

/* The one node that reads another's output, if it is of this type and takes it first. */
static Onnx__Node *only_reader(const Onnx__Graph *graph, const Onnx__Node *source, const char *type)
{
    Onnx__Node *found = NULL;
    for (size_t i = 0; source && source->n_output == 1 && i < graph->n_node; i++) {
        Onnx__Node *node = graph->node[i];
        bool reads = node->n_input && strcmp(node->input[0], source->output[0]) == 0;
        if (reads && (found || !dpt_starts_with(node->op_type, type))) {
            return NULL;
        }
        found = reads ? node : found;
    }
    return found;
}

/* NaN unless the tensor is one number from a Constant node, or a cast of it. */
static dpt_error *number_in(const Onnx__Graph *graph, const char *name, double *number)
{
    DPT_SCOPED_POOL(scratch);
    *number = NAN;
    for (size_t i = graph->n_node; i-- > 0;) {
        const Onnx__Node *node = graph->node[i];
        if (!node->n_output || strcmp(node->output[0], name) != 0) {
            continue;
        }
        if (dpt_starts_with(node->op_type, "Cast") && node->n_input) {
            name = node->input[0];
        } else if (onnx_is(node, "Constant") && node->n_attribute) {
            const Onnx__Attribute *value = node->attribute[0];
            dpt_array array = {.dtype = DPT_F32, .data = &value->f};
            DPT_TRY(value->t ? onnx_array(scratch, value->t, &array) : NULL);
            *number =
                dpt_shape_count(array.shape) == 1 ? dpt_element(array.dtype, array.data, 0) : NAN;
        }
    }
    return NULL;
}

/* A tensor of one float, with no axis or with one. */
static dpt_error *new_number(dpt_pool *pool, double number, size_t axes, Onnx__Tensor **tensor)
{
    static int64_t dims[] = {1};
    float *value;
    DPT_TRY(DPT_NEW(pool, value, 1));
    DPT_TRY(DPT_NEW(pool, *tensor, 1));
    *value = (float)number;
    onnx__tensor__init(*tensor);
    (*tensor)->dims = dims;
    (*tensor)->n_dims = axes;
    (*tensor)->has_data_type = true;
    (*tensor)->data_type = ONNX_FLOAT;
    onnx_set_data(*tensor, (dpt_bytes){(const uint8_t *)value, sizeof *value});
    return NULL;
}

static dpt_error *add_ratio(dpt_pool *pool, Onnx__Graph *graph, const Onnx__Node *node,
                            double ratio)
{
    Onnx__Tensor **tensors;
    DPT_TRY(dpt_pool_allocate(pool, &tensors, graph->n_initializer + 1, sizeof(void *)));
    for (size_t i = 0; i < graph->n_initializer; i++) {
        tensors[i] = graph->initializer[i];
    }
    graph->initializer = tensors;
    Onnx__Tensor **added = &tensors[graph->n_initializer++];
    DPT_TRY(new_number(pool, ratio, 0, added));
    DPT_TRY(dpt_format(pool, &(*added)->name, "%s.ratio", node->output[0]));
    node->input[1] = (*added)->name;
    return NULL;
}

static dpt_error *rewrite_chain(dpt_pool *pool, Onnx__Graph *graph, Onnx__Node *const chain[CHAIN],
                                double kept)
{
    static const char *const types[CHAIN] = {"Shape", "ConstantOfShape", "Dropout"};
    Onnx__Attribute *filling;
    DPT_TRY(DPT_NEW(pool, filling, 1));
    onnx__attribute__init(filling);
    filling->name = "value";
    filling->has_type = true;
    filling->type = A_TENSOR;
    DPT_TRY(new_number(pool, kept, 1, &filling->t));
    for (int i = 0; i < CHAIN; i++) {
        chain[i]->op_type = (char *)types[i];
        chain[i]->n_input = i == 2 ? 2 : 1;
        chain[i]->n_attribute = i == 1;
    }
    DPT_TRY(dpt_pool_allocate(pool, &chain[1]->attribute, 1, sizeof(void *)));
    DPT_TRY(DPT_NEW(pool, chain[2]->input, 2));
    chain[1]->attribute[0] = filling;
    chain[2]->input[0] = chain[1]->output[0];
    return add_ratio(pool, graph, chain[2], 1 - kept);
}

/* Dropout of channels or of whole branches is spelt out, with no switch for eval mode:
 *
 *   RandomUniformLike -> Less than the share that is kept -> Cast or CastLike
 *
 * That becomes the Dropout of a tensor filled with the share. It is 0 or 1 in training as before,
 * and else the mean of those, by which the model goes on to divide. */
static dpt_error *restore_dropout(dpt_pool *pool, Onnx__Graph *graph)
{
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__Node *chain[CHAIN] = {graph->node[i]};
        if (!onnx_is(chain[0], "RandomUniformLike") || chain[0]->n_input != 1) {
            continue;
        }
        chain[1] = only_reader(graph, chain[0], "Less");
        chain[2] = only_reader(graph, chain[1], "Cast");
        if (!chain[2] || chain[2]->n_output != 1 || chain[1]->n_input != 2) {
            continue;
        }
        double kept;
        DPT_TRY(number_in(graph, chain[1]->input[1], &kept));
        DPT_TRY(kept > 0 && kept <= 1 ? rewrite_chain(pool, graph, chain, kept) : NULL);
    }
    return NULL;
}

/* The size of the batch may be taken from any input, and prediction must do without the targets. */
static void count_samples_in_x(const Onnx__Graph *graph)
{
    char *x = NULL;
    for (size_t i = 0; i < graph->n_input; i++) {
        char *name = graph->input[i]->name;
        x = onnx_becomes_main_input(name, x != NULL) ? name : x;
    }
    for (size_t i = 0; x && i < graph->n_node; i++) {
        const Onnx__Node *node = graph->node[i];
        const Onnx__Attribute *start = onnx_attribute(node, "start");
        const Onnx__Attribute *end = onnx_attribute(node, "end");
        bool counts =
            onnx_is(node, "Shape") && node->n_input && !(start && start->i) && end && end->i == 1;
        for (size_t k = 0; counts && k < graph->n_input; k++) {
            node->input[0] =
                strcmp(node->input[0], graph->input[k]->name) == 0 ? x : node->input[0];
        }
    }
}

dpt_error *onnx_rewrite(dpt_pool *pool, Onnx__Graph *graph)
{
    count_samples_in_x(graph);
    return restore_dropout(pool, graph);
}
