/* The rows of a CSV or TSV file, as text. Blank lines are skipped. */
#ifndef DPT_IMPORT_ROWS_H
#define DPT_IMPORT_ROWS_H

#include "base/pool.h"

typedef struct dpt_rows dpt_rows;

typedef struct dpt_row {
    const char **cells; /* valid until the next row */
    int64_t count;      /* 0 after the last row */
    int64_t line;       /* where it starts */
} dpt_row;

/* The first line decides between commas, tabs and semicolons. */
DPT_CHECKED dpt_error *dpt_rows_open(dpt_pool *pool, const char *path, dpt_rows **rows);
DPT_CHECKED dpt_error *dpt_rows_next(dpt_rows *rows, dpt_row *row);
DPT_CHECKED dpt_error *dpt_rows_rewind(dpt_rows *rows);

bool dpt_rows_use_semicolons(dpt_rows *rows);

#endif
