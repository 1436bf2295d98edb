/* Views of matrices, and copies between them. All of it runs on the calling thread. */
#ifndef DPT_BACKEND_CPU_MATRIX_H
#define DPT_BACKEND_CPU_MATRIX_H

#include "base/shape.h"

enum { DPT_LINE = 16 }; /* floats in a line of the cache */

/* One of the strides is 1. */
typedef struct dpt_matrix {
    float *data;
    int64_t rows, columns;
    int64_t row_stride, column_stride;
} dpt_matrix;

static inline dpt_matrix dpt_transposed(dpt_matrix m)
{
    return (dpt_matrix){m.data, m.columns, m.rows, m.column_stride, m.row_stride};
}

/* As much of the range as the matrix has, which may be nothing. */
static inline dpt_matrix dpt_rows_of(dpt_matrix m, int64_t first, int64_t count)
{
    m.rows = dpt_max(0, dpt_min(count, m.rows - first));
    if (m.rows && m.columns) {
        m.data += first * m.row_stride;
    }
    return m;
}

static inline dpt_matrix dpt_columns_of(dpt_matrix m, int64_t first, int64_t count)
{
    return dpt_transposed(dpt_rows_of(dpt_transposed(m), first, count));
}

/* The same shape, with its rows one after another at `data`. */
static inline dpt_matrix dpt_matrix_like(dpt_matrix m, float *data, int64_t row_stride)
{
    return (dpt_matrix){data, m.rows, m.columns, row_stride, 1};
}

void dpt_matrix_copy(dpt_matrix to, dpt_matrix from);
/* Copies it to rows of `width` floats, and fills those up with zeros. */
dpt_matrix dpt_matrix_pack(float *to, int64_t width, dpt_matrix from);

/* A size of at most `most` that cuts a count into nearly equal blocks. Both are multiples of
 * `unit`. */
static inline int64_t dpt_even_block(int64_t count, int64_t most, int64_t unit)
{
    return dpt_divide_up(count, dpt_divide_up(count, most) * unit) * unit;
}

/* Brings a matrix into the cache bit by bit, while other work goes on. */
typedef struct dpt_prefetcher {
    dpt_matrix rest; /* by its stored rows */
    int64_t column;  /* where the first of them goes on */
    int64_t lines;   /* of the cache, for each turn */
} dpt_prefetcher;

static inline dpt_prefetcher dpt_prefetcher_of(dpt_matrix m, int64_t turns)
{
    m = m.column_stride == 1 ? m : dpt_transposed(m);
    int64_t lines = m.rows * dpt_divide_up(m.columns, DPT_LINE);
    return (dpt_prefetcher){m, 0, lines ? dpt_divide_up(lines, turns) : 0};
}

/* Where a row begins within a line, the part of the matrix before it has fetched that. */
__attribute__((always_inline)) static inline void dpt_prefetch(dpt_prefetcher *p)
{
    for (int64_t i = 0; i < p->lines && p->rest.rows; i++) {
        __builtin_prefetch(p->rest.data + p->column + DPT_LINE - 1, 0, 2);
        p->column += DPT_LINE;
        if (p->column >= p->rest.columns) {
            p->column = 0;
            p->rest.data += p->rest.row_stride;
            p->rest.rows--;
        }
    }
}

#endif
