/* Unpacks deflated data piece by piece: with ISA-L where the build has it, and else with zlib. */
#ifndef DPT_FORMAT_INFLATE_H
#define DPT_FORMAT_INFLATE_H

#include "base/pool.h"

typedef enum dpt_wrapping { DPT_GZIP_WRAPPED, DPT_ZLIB_WRAPPED } dpt_wrapping;

typedef struct dpt_inflater dpt_inflater;

DPT_CHECKED dpt_error *dpt_inflater_open(dpt_pool *pool, dpt_wrapping wrapping,
                                         dpt_inflater **inflater);
/* Gets ready for the start of a member. */
void dpt_inflater_reset(dpt_inflater *inflater);
/* Whether a member has ended, and its checksum was right. */
bool dpt_inflater_ended(const dpt_inflater *inflater);

/* Takes from `packed` and adds to `*done` until `plain` has `size` bytes, `packed` is used up, or
 * the member ends. */
DPT_CHECKED dpt_error *dpt_inflate(dpt_inflater *inflater, dpt_bytes *packed, uint8_t *plain,
                                   size_t size, size_t *done);

/* Fails unless `packed` is one member of exactly `size` bytes. */
DPT_CHECKED dpt_error *dpt_inflate_whole(dpt_inflater *inflater, dpt_bytes packed, uint8_t *plain,
                                         size_t size);

#endif
