/* The dense product for AVX2, where oneDNN's reaches only a half to nine tenths of the peak.
 *
 * A block of a is copied to the second-level cache, and a strip of b to the first. The sums of a
 * tile stay in twelve registers. */
#include "config.h"

#include "backend/cpu/products.h"

#ifdef HAVE_TARGET_CLONES
#include <immintrin.h>

enum { ROWS = 6, COLUMNS = 16, DEPTH = 256, BLOCK_ROWS = 360 };
enum { A_STRIDE = DEPTH + 16 }; /* so that a tile's rows do not compete for one set of the cache */

_Static_assert(BLOCK_ROWS *(A_STRIDE + COLUMNS) + DEPTH * COLUMNS <= DPT_PRODUCT_SCRATCH,
               "a block, a strip and its result fit");

#define WITH_AVX2 __attribute__((target("avx2,fma")))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH_ROW(i, rows) _Pragma("GCC unroll 6") for (int64_t i = 0; i < (rows); i++)

/* Its a and b are the copies, and all its rows are contiguous and have COLUMNS floats. */
WITH_AVX2 __attribute__((always_inline)) static inline int64_t multiply_tile(const dpt_factors *f,
                                                                             int64_t row, int rows)
{
    const float *a = f->a.data + row * A_STRIDE;
    const float *b = f->b.data;
    int64_t stride = f->y.row_stride;
    float *y = f->y.data + row * stride;
    __m256 sums[ROWS][2];
    EACH_ROW (i, rows) {
        sums[i][0] = sums[i][1] = _mm256_setzero_ps();
    }
#pragma GCC unroll 4
    for (const float *end = a + f->b.rows; a < end; a++, b += COLUMNS) {
        __m256 left = _mm256_loadu_ps(b);
        __m256 right = _mm256_loadu_ps(b + 8);
        EACH_ROW (i, rows) {
            __m256 factor = _mm256_set1_ps(a[i * A_STRIDE]);
            sums[i][0] = _mm256_fmadd_ps(factor, left, sums[i][0]);
            sums[i][1] = _mm256_fmadd_ps(factor, right, sums[i][1]);
        }
    }
    if (f->addend.data) {
        EACH_ROW (i, rows) {
            const float *addend = f->addend.data + (row + i) * f->addend.row_stride;
            sums[i][0] += _mm256_loadu_ps(addend);
            sums[i][1] += _mm256_loadu_ps(addend + 8);
        }
    }
    /* Of a NaN and a number, this instruction gives its second operand. */
    __m256 least = _mm256_set1_ps(f->relu ? 0 : -__builtin_inff());
    EACH_ROW (i, rows) {
        _mm256_storeu_ps(y + i * stride, _mm256_max_ps(least, sums[i][0]));
        _mm256_storeu_ps(y + i * stride + 8, _mm256_max_ps(least, sums[i][1]));
    }
    return rows;
}

WITH_AVX2 static void multiply_strip(const dpt_factors *f, dpt_matrix next_b)
{
    dpt_prefetcher ahead = dpt_prefetcher_of(next_b, dpt_divide_up(f->y.rows, ROWS));
    for (int64_t row = 0, left = f->y.rows; left > 0; left = f->y.rows - row) {
        dpt_prefetch(&ahead);
        /* Four rows still keep the processor busy, and two do not. */
        row += left >= ROWS && left != 8 ? multiply_tile(f, row, ROWS)
               : left >= 4               ? multiply_tile(f, row, 4)
               : left >= 2               ? multiply_tile(f, row, 2)
                                         : multiply_tile(f, row, 1);
    }
}

static void multiply_block(dpt_factors f, float *scratch)
{
    float *spare = scratch + (ptrdiff_t)DEPTH * COLUMNS;
    dpt_matrix a = dpt_matrix_like(f.a, spare + (ptrdiff_t)BLOCK_ROWS * COLUMNS, A_STRIDE);
    dpt_matrix_copy(a, f.a);
    for (int64_t column = 0; column < f.y.columns; column += COLUMNS) {
        dpt_matrix y = dpt_columns_of(f.y, column, COLUMNS);
        dpt_factors strip = {
            y, a, dpt_matrix_pack(scratch, COLUMNS, dpt_columns_of(f.b, column, COLUMNS)),
            dpt_columns_of(f.addend, column, COLUMNS), f.relu};
        if (!dpt_has_whole_rows(y, f.addend, COLUMNS)) {
            strip.y = dpt_matrix_like(y, spare, COLUMNS);
            strip.addend = f.addend.data ? dpt_matrix_pack(spare, COLUMNS, strip.addend) : f.addend;
        }
        multiply_strip(&strip, dpt_columns_of(f.b, column + COLUMNS, COLUMNS));
        if (strip.y.data == spare) {
            dpt_matrix_copy(y, strip.y);
        }
    }
}

static void multiply(dpt_factors f, float *scratch)
{
    if (f.y.columns <= COLUMNS / 2 && f.y.rows > f.y.columns) {
        f = dpt_transposed_factors(f);
    }
    int64_t rows = dpt_even_block(f.y.rows, BLOCK_ROWS, ROWS);
    int64_t depth = dpt_even_block(f.b.rows, DEPTH, 16);
    for (int64_t row = 0; row < f.y.rows; row += rows) {
        for (int64_t k = 0; k < f.b.rows; k += depth) {
            multiply_block(dpt_terms_of_factors(dpt_rows_of_factors(f, row, rows), k, depth),
                           scratch);
        }
    }
}
#endif

dpt_multiplier *dpt_dense_multiplier(void)
{
#ifdef HAVE_TARGET_CLONES
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        return multiply;
    }
#endif
    return NULL;
}
