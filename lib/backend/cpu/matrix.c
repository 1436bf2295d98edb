#include "config.h"

#include "backend/cpu/matrix.h"

#include "base/vector.h"

#include <string.h>

#ifdef HAVE_TARGET_CLONES
#include <immintrin.h>
#endif

DPT_VECTORISED static void copy_rows(const dpt_matrix *to, const dpt_matrix *from)
{
    const dpt_matrix t = *to;
    const dpt_matrix f = *from;
    for (int64_t row = 0; row < f.rows; row++) {
        float *y = t.data + row * t.row_stride;
        const float *x = f.data + row * f.row_stride;
        int64_t i = 0;
        for (; i + DPT_OCTET <= f.columns; i += DPT_OCTET) {
            *(dpt_octet *)(y + i) = *(const dpt_octet *)(x + i);
        }
        for (; i < f.columns; i++) {
            y[i] = x[i];
        }
    }
}

static void copy_each(dpt_matrix to, dpt_matrix from)
{
    for (int64_t row = 0; from.columns && row < from.rows; row++) {
        for (int64_t i = 0; i < from.columns; i++) {
            to.data[row * to.row_stride + i] = from.data[row + i * from.column_stride];
        }
    }
}

#ifdef HAVE_TARGET_CLONES
/* Makes four rows of eight from eight rows of four. */
__attribute__((target("avx2"))) static inline void transpose_half(float *y, int64_t t,
                                                                  const float *x, int64_t s)
{
    __m256 rows[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(x + i * s)),
                                       _mm_loadu_ps(x + (i + 4) * s), 1);
    }
    __m256 low[] = {_mm256_unpacklo_ps(rows[0], rows[1]), _mm256_unpacklo_ps(rows[2], rows[3])};
    __m256 high[] = {_mm256_unpackhi_ps(rows[0], rows[1]), _mm256_unpackhi_ps(rows[2], rows[3])};
    _mm256_storeu_ps(y, _mm256_shuffle_ps(low[0], low[1], 0x44));
    _mm256_storeu_ps(y + t, _mm256_shuffle_ps(low[0], low[1], 0xEE));
    _mm256_storeu_ps(y + 2 * t, _mm256_shuffle_ps(high[0], high[1], 0x44));
    _mm256_storeu_ps(y + 3 * t, _mm256_shuffle_ps(high[0], high[1], 0xEE));
}

/* It goes along the rows of the side whose rows lie further apart, which the cache holds less well.
 */
__attribute__((target("avx2"))) static void transpose_octets(dpt_matrix to, dpt_matrix from)
{
    int64_t t = to.row_stride;
    int64_t s = from.column_stride;
    for (int64_t i = 0; s >= t && i + DPT_OCTET <= from.columns; i += DPT_OCTET) {
        for (int64_t row = 0; row + 4 <= from.rows; row += 4) {
            transpose_half(to.data + row * t + i, t, from.data + row + i * s, s);
        }
    }
    for (int64_t row = 0; s < t && row + 4 <= from.rows; row += 4) {
        for (int64_t i = 0; i + DPT_OCTET <= from.columns; i += DPT_OCTET) {
            transpose_half(to.data + row * t + i, t, from.data + row + i * s, s);
        }
    }
}
#endif

static void transpose(dpt_matrix to, dpt_matrix from)
{
    int64_t done = 0;
#ifdef HAVE_TARGET_CLONES
    if (__builtin_cpu_supports("avx2")) {
        transpose_octets(to, from);
        int64_t rows = from.rows / 4 * 4;
        done = from.columns / DPT_OCTET * DPT_OCTET;
        copy_each(dpt_rows_of(to, rows, 4), dpt_columns_of(dpt_rows_of(from, rows, 4), 0, done));
    }
#endif
    for (; done < from.columns; done += DPT_LINE) {
        copy_each(dpt_columns_of(to, done, DPT_LINE), dpt_columns_of(from, done, DPT_LINE));
    }
}

void dpt_matrix_copy(dpt_matrix to, dpt_matrix from)
{
    if (to.column_stride != 1) {
        to = dpt_transposed(to);
        from = dpt_transposed(from);
    }
    if (from.column_stride == 1) {
        copy_rows(&to, &from);
    } else {
        transpose(to, from);
    }
}

dpt_matrix dpt_matrix_pack(float *to, int64_t width, dpt_matrix from)
{
    if (from.columns < width) {
        memset(to, 0, (size_t)(from.rows * width) * sizeof *to);
    }
    dpt_matrix packed = dpt_matrix_like(from, to, width);
    dpt_matrix_copy(packed, from);
    return packed;
}
