/* Shape rules of the ragged operators. Their gradients are in backward.c. */
#include "graph/ragged.h"

/* Floats count no further. */
enum { MOST_INDEXED_ROWS = 1 << 24 };

static dpt_value look_up(dpt_graph *g, dpt_node node, int64_t rows_in, int64_t rows_out)
{
    dpt_shape shape = dpt_shape_of(g, node.inputs[0]);
    if (shape.axes != 2 || shape.size[0] != rows_in) {
        return dpt_refuse(g, "index", shape, dpt_shape_of(g, node.inputs[1]));
    }
    if (node.lookup.rows > MOST_INDEXED_ROWS) {
        dpt_graph_check(g, dpt_fail("it has more than %d rows to look up", MOST_INDEXED_ROWS));
    }
    node.lookup.columns = shape.size[1];
    return dpt_node_add(g, node, DPT_SHAPE(rows_out, shape.size[1]));
}

dpt_value dpt_gather(dpt_graph *g, dpt_value table, dpt_value indices)
{
    dpt_lookup lookup = {.rows = dpt_shape_of(g, table).size[0],
                         .indices = dpt_count_of(g, indices)};
    return look_up(g, (dpt_node){.op = DPT_GATHER, .inputs = {table, indices}, .lookup = lookup},
                   lookup.rows, lookup.indices);
}

dpt_value dpt_scatter(dpt_graph *g, dpt_fold fold, dpt_value x, dpt_value indices, int64_t rows)
{
    dpt_lookup lookup = {.rows = rows, .indices = dpt_count_of(g, indices), .fold = fold};
    return look_up(g, (dpt_node){.op = DPT_SCATTER, .inputs = {x, indices}, .lookup = lookup},
                   lookup.indices, rows);
}

static dpt_shape shape_of(dpt_packing packing, dpt_indexing indexing)
{
    if (indexing == DPT_BY_QUERY || indexing == DPT_BY_KEY) {
        return DPT_SHAPE(packing.tokens, packing.heads * packing.width);
    }
    return DPT_SHAPE(packing.pairs, indexing == DPT_BY_PAIR ? packing.width : packing.heads);
}

dpt_value dpt_contract(dpt_graph *g, dpt_packing packing, dpt_factor a, dpt_factor b,
                       dpt_indexing result)
{
    unsigned used = 1U << a.indexing | 1U << b.indexing | 1U << result;
    if (__builtin_popcount(used) != 3 || !(used >> DPT_BY_PAIR_AND_HEAD & 1) ||
        !dpt_shape_equal(dpt_shape_of(g, a.value), shape_of(packing, a.indexing)) ||
        !dpt_shape_equal(dpt_shape_of(g, b.value), shape_of(packing, b.indexing))) {
        return dpt_refuse(g, "contract", dpt_shape_of(g, a.value), dpt_shape_of(g, b.value));
    }
    dpt_node node = {.op = DPT_CONTRACT,
                     .inputs = {a.value, b.value, packing.sizes},
                     .contraction = {{a.indexing, b.indexing, result},
                                     dpt_count_of(g, packing.sizes),
                                     packing.heads,
                                     packing.width}};
    return dpt_node_add(g, node, shape_of(packing, result));
}
