/* Writing CSV: each function appends a cell and a comma to a row, and dpt_csv_end closes it. */
#ifndef DPT_FORMAT_CSV_H
#define DPT_FORMAT_CSV_H

#include "base/atomic.h"
#include "base/dtype.h"

/* Text that a spreadsheet would run as a formula gets an apostrophe in front. */
DPT_CHECKED dpt_error *dpt_csv_text(dpt_buffer *row, const char *text, size_t size);
/* An element of an array, with the digits to read back exactly. NaN is an empty cell. */
DPT_CHECKED dpt_error *dpt_csv_number(dpt_buffer *row, dpt_dtype dtype, const void *array,
                                      int64_t index);
/* Writes the row out and empties it. */
DPT_CHECKED dpt_error *dpt_csv_end(dpt_buffer *row, dpt_draft *file);

#endif
