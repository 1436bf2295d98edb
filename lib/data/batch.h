/* A rank's share of a batch, and what fills it. */
#ifndef DPT_DATA_BATCH_H
#define DPT_DATA_BATCH_H

#include "data/feed.h"

enum { DPT_INPUT, DPT_TARGET, DPT_SAMPLE_WEIGHT, DPT_ROLES };

typedef struct dpt_batch {
    int64_t rows;
    int64_t *samples;
    uint64_t *keys;
    float *values[DPT_ROLES]; /* NULL for what the set lacks */
    bool may_be_missing[DPT_ROLES];
} dpt_batch;

typedef struct dpt_batcher {
    dpt_dataset *set;
    dpt_feed feeds[DPT_ROLES];
} dpt_batcher;

/* The set must have x. It supplies y and weight where it has them. */
DPT_CHECKED dpt_error *dpt_batcher_open(dpt_pool *pool, dpt_dataset *set, const dpt_form *x,
                                        const dpt_form *y, dpt_batcher *batcher);

DPT_CHECKED dpt_error *dpt_batch_new(dpt_pool *pool, const dpt_batcher *batcher, int64_t most_rows,
                                     dpt_batch *batch);
/* Reads the batch's samples. If that fails, it is left without rows. */
DPT_CHECKED dpt_error *dpt_batch_fill(dpt_batcher *batcher, dpt_batch *batch);

#endif
