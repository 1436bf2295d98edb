/* Which samples each step takes: a pure function of the seed and the step, whatever the ranks. */
#ifndef DPT_DATA_ORDER_H
#define DPT_DATA_ORDER_H

#include "base/shape.h"

/* Checkpoints name the function that their run uses. */
enum { DPT_ORDER_VERSION = 1 };

typedef struct dpt_order {
    int64_t samples, batch;
    int64_t parts; /* of a batch, whose gradients add up */
    bool shuffle, drop_last;
    int64_t seed;
    int rank, ranks;
} dpt_order;

int64_t dpt_steps_per_epoch(const dpt_order *order);

/* This rank's positions within the epoch for one part of a step. Both count from 0. */
dpt_range dpt_order_share(const dpt_order *order, int64_t step, int64_t part);
/* The most that any rank ever gets. */
int64_t dpt_order_largest_share(const dpt_order *order);

/* Fills in the samples at those positions, and the keys of their random draws. */
void dpt_order_pick(const dpt_order *order, int64_t step, dpt_range positions, int64_t *samples,
                    uint64_t *keys);

#endif
