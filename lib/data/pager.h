/* Reads any part of a set's shards in whole pages, checks them, and keeps those last used. */
#ifndef DPT_DATA_PAGER_H
#define DPT_DATA_PAGER_H

#include "data/dataset.h"

typedef struct dpt_pager dpt_pager;

DPT_CHECKED dpt_error *dpt_pager_open(dpt_pool *pool, const dpt_dataset *set, dpt_pager **pager);

/* How much it may keep. */
void dpt_pager_limit(dpt_pager *pager, int64_t bytes);

/* Copies a range of a shard's file, as it was before compression. */
DPT_CHECKED dpt_error *dpt_pager_read(dpt_pager *pager, int64_t shard, dpt_range bytes, void *to);

#endif
