/* Simplification. A repeated node becomes a view of the first, and views go with all that nothing
 * needs. Then a copy, or a product's ReLU, moves into the node before it. */
#include "graph/plan.h"

struct use {
    int readers;
    dpt_node *producer;
};

/* It stays in the array until the end, so that pointers to the others hold. */
static void remove_node(dpt_node *node)
{
    node->output_count = 0;
}

static bool compute_the_same(const dpt_graph *g, const dpt_node *a, const dpt_node *b)
{
    bool same = a->op == b->op && a->stage == b->stage && a->input_count == b->input_count &&
                a->pointwise.function == b->pointwise.function &&
                a->pointwise.fold == b->pointwise.fold &&
                a->pointwise.grid.count == b->pointwise.grid.count &&
                a->pointwise.grid.columns == b->pointwise.grid.columns &&
                g->tensors[a->outputs[0]].space == DPT_ACTIVATIONS &&
                g->tensors[b->outputs[0]].space == DPT_ACTIVATIONS;
    for (int input = 0; same && input < a->input_count; input++) {
        same = dpt_base_of(g, a->inputs[input]) == dpt_base_of(g, b->inputs[input]) &&
               a->pointwise.access[input] == b->pointwise.access[input];
    }
    return same;
}

static void make_view_of(dpt_graph *g, dpt_value repeated, dpt_value original)
{
    for (dpt_value value = repeated; value < g->tensor_count; value++) {
        if (g->tensors[value].base == repeated) {
            g->tensors[value].base = original;
        }
    }
}

/* Only within a run of such nodes: across other operators, keeping a value costs memory. */
static void share_repeated(dpt_graph *g)
{
    int run_start = 0;
    for (int i = 0; i < g->node_count; i++) {
        const dpt_node *node = &g->nodes[i];
        if (!dpt_is_pointwise(node)) {
            run_start = node->op == DPT_VIEW ? run_start : i + 1;
            continue;
        }
        for (const dpt_node *earlier = &g->nodes[run_start]; earlier < node; earlier++) {
            if (compute_the_same(g, node, earlier)) {
                make_view_of(g, node->outputs[0], earlier->outputs[0]);
                break;
            }
        }
    }
}

static void remove_unneeded(dpt_graph *g, struct use *uses)
{
    for (int i = g->node_count - 1; i >= 0; i--) {
        dpt_node *node = &g->nodes[i];
        dpt_value output = node->outputs[0];
        bool is_view = dpt_base_of(g, output) != output;
        if (is_view || (g->tensors[output].space == DPT_ACTIVATIONS && uses[output].readers == 0)) {
            remove_node(node);
            continue;
        }
        uses[output].producer = node;
        for (int input = 0; input < node->input_count; input++) {
            uses[dpt_base_of(g, node->inputs[input])].readers++;
        }
    }
}

/* Lets the producer of a node's only input do the node's work too, where it can. */
static void merge_into_producer(dpt_graph *g, dpt_node *node, struct use *uses)
{
    if (node->op != DPT_ELEMENTWISE || node->pointwise.access[0] != DPT_FULL) {
        return;
    }
    dpt_value input = dpt_base_of(g, node->inputs[0]);
    dpt_node *producer = uses[input].producer;
    if (!producer || producer->stage != node->stage || uses[input].readers != 1 ||
        g->tensors[input].space != DPT_ACTIVATIONS) {
        return;
    }
    if (node->pointwise.function == DPT_RELU && producer->op == DPT_MATMUL) {
        producer->matmul.relu = true;
    } else if (node->pointwise.function != DPT_COPY || producer->op == DPT_UNIFORM) {
        return;
    }
    producer->outputs[0] = node->outputs[0];
    uses[node->outputs[0]].producer = producer;
    remove_node(node);
}

dpt_error *dpt_simplify(dpt_graph *g)
{
    DPT_SCOPED_POOL(scratch);
    struct use *uses;
    DPT_TRY(DPT_NEW(scratch, uses, g->tensor_count));
    share_repeated(g);
    remove_unneeded(g, uses);
    for (int i = 0; i < g->node_count; i++) {
        if (g->nodes[i].output_count) {
            merge_into_producer(g, &g->nodes[i], uses);
        }
    }
    int kept = 0;
    for (int i = 0; i < g->node_count; i++) {
        if (g->nodes[i].output_count) {
            g->nodes[kept++] = g->nodes[i];
        }
    }
    g->node_count = kept;
    return NULL;
}
