/* Products of matrices that lie in the cache, for kernels that cut their work into such blocks.
 * They run on the calling thread, and are too small and too many for a library's calls. */
#ifndef DPT_BACKEND_CPU_BLOCKS_H
#define DPT_BACKEND_CPU_BLOCKS_H

#include <stdbool.h>
#include <stdint.h>

/* The rows and the columns are multiples of these. */
enum { DPT_BLOCK_ROWS = 8, DPT_BLOCK_COLUMNS = 16 };

typedef struct dpt_floats {
    const float *first;
    int64_t count;
} dpt_floats;

/* y = a b, or with `adds` y += a b. b and y lie in groups of DPT_BLOCK_COLUMNS columns, within
 * which the rows follow each other without gaps. */
typedef struct dpt_block {
    int64_t rows, columns, depth;
    float *y, *a, *b;
    dpt_floats ahead[2];      /* what is fetched into the cache meanwhile */
    int64_t a_row, a_depth;   /* strides */
    int64_t a_band;           /* from each DPT_BLOCK_ROWS rows to the next */
    int64_t y_group, b_group; /* from each group to the next */
    bool adds;
} dpt_block;

void dpt_block_multiply(const dpt_block *block);

#endif
