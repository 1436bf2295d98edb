/* Entries of a sparse matrix in any order, turned into rows. Repeated entries add up. */
#ifndef DPT_IMPORT_ENTRIES_H
#define DPT_IMPORT_ENTRIES_H

#include "data/schema.h"

typedef struct dpt_entries {
    dpt_pool *pool;
    int64_t rows, columns;
    dpt_dtype dtype;
    struct dpt_entry *items;
    int64_t count;
    bool sorted;
    void *values;
    int32_t *indices;
} dpt_entries;

/* Also describes the rows as a field, with a type that holds values of the `stored` one. */
DPT_CHECKED dpt_error *dpt_entries_open(dpt_pool *pool, int64_t rows, int64_t columns,
                                        dpt_dtype stored, dpt_entries *entries, dpt_field *field);
DPT_CHECKED dpt_error *dpt_entries_add(dpt_entries *entries, int64_t row, int64_t column,
                                       double value);
/* The cell is valid until the next call. */
DPT_CHECKED dpt_error *dpt_entries_row(dpt_entries *entries, int64_t row, dpt_cell *cell);

#endif
