/* A digest is a polynomial in the samples' hashes, so that those of shards join to the set's. */
#ifndef DPT_DATA_DIGEST_H
#define DPT_DATA_DIGEST_H

#include "data/shard.h"

uint64_t dpt_shard_digest(const dpt_shard *shard);
uint64_t dpt_digest_join(uint64_t earlier, uint64_t later, int64_t later_samples);

#endif
