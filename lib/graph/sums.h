/* Adds up each tensor's gradient from those of its uses.
 *
 * The gradients of its slices are kept as pieces and joined at the end. Padding and adding each one
 * would make the steps of a sequence take time in the square of their number. */
#ifndef DPT_GRAPH_SUMS_H
#define DPT_GRAPH_SUMS_H

#include "graph/graph.h"

typedef struct dpt_sums {
    dpt_graph *g;
    dpt_pool *pool; /* owns the pieces */
    struct dpt_sum {
        dpt_value whole;
        struct dpt_gradient_piece *pieces;
        int piece_count;
    } * of; /* each tensor; the caller makes the room */
} dpt_sums;

void dpt_sums_add(dpt_sums *sums, dpt_value x, dpt_value gradient);
/* The line is the slice's. */
void dpt_sums_add_piece(dpt_sums *sums, dpt_value x, dpt_line line, dpt_value gradient);
/* Call it once. It is 0 where nothing was added. */
dpt_value dpt_sums_total(dpt_sums *sums, dpt_value x);

#endif
