/* Writes samples as a data set directory or a stream. */
#ifndef DPT_DATA_WRITER_H
#define DPT_DATA_WRITER_H

#include "data/schema.h"

typedef struct dpt_storage {
    int64_t shard_bytes; /* 0 for the default */
    bool gzip;
} dpt_storage;

typedef struct dpt_writer dpt_writer;

/* Writes into `directory`, which it makes, or with NULL to standard output. The schema must give
 * the number of samples to come; the writer counts missing values itself. */
DPT_CHECKED dpt_error *dpt_writer_open(dpt_pool *pool, const char *directory,
                                       const dpt_schema *schema, dpt_storage storage,
                                       dpt_writer **writer);
DPT_CHECKED dpt_error *dpt_writer_add(dpt_writer *writer, const dpt_cell *cells);
/* Until this succeeds, no reader takes the output for whole. */
DPT_CHECKED dpt_error *dpt_writer_finish(dpt_writer *writer);

int64_t dpt_count_missing(const dpt_field *field, dpt_cell cell);

#endif
