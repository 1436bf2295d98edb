#include "config.h"

#include "backend/cpu/blocks.h"

#include "base/shape.h"

#ifdef HAVE_TARGET_CLONES
#include <immintrin.h>
#endif

#define UNROLLED _Pragma("GCC unroll 8")
#define EACH_SUM(ROWS, VECTORS)                                                                    \
    UNROLLED for (int64_t i = 0; i < (ROWS); i++) UNROLLED for (int64_t j = 0; j < (VECTORS); j++)

enum { GROUP = DPT_BLOCK_COLUMNS, BAND = DPT_BLOCK_ROWS };

/* Vector j of a strip whose first is at `first`. */
#define VECTOR_AT(first, j, LANES, group)                                                          \
    ((vector *)((first) + (j) * (LANES) / GROUP * (group) + (j) * (LANES) % GROUP))

/* Memory that is fetched at an even pace while a block is multiplied. */
struct stream {
    const char *next;
    double pace; /* in bytes for each multiplication */
};

/* Computes some rows of a strip of columns that is some vectors wide, with the sums of a few rows
 * in registers. A macro, because the vector's type differs. */
#define DEFINE_STRIP(name, LANES, ROWS, VECTORS, multiply_add)                                     \
    static void name(const dpt_block *block, struct stream *streams, int64_t column, uint64_t row, \
                     uint64_t end)                                                                 \
    {                                                                                              \
        typedef float vector __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));     \
        const dpt_block p = *block;                                                                \
        const char *next[] = {streams[0].next, streams[1].next};                                   \
        int64_t steps[] = {(int64_t)(streams[0].pace * (LANES) * (VECTORS) * (ROWS)) + 1,          \
                           (int64_t)(streams[1].pace * (LANES) * (VECTORS) * (ROWS)) + 1};         \
        for (; row < end; row += (ROWS)) {                                                         \
            const float *a[ROWS];                                                                  \
            float *b = p.b + column / GROUP * p.b_group + column % GROUP;                          \
            float *y = p.y + column / GROUP * p.y_group + row * GROUP + column % GROUP;            \
            vector sums[ROWS][VECTORS];                                                            \
            EACH_SUM (ROWS, VECTORS) {                                                             \
                a[i] = p.a + (row + i) / BAND * p.a_band + (row + i) % BAND * p.a_row;             \
                __builtin_prefetch(VECTOR_AT(y + i * GROUP, j, LANES, p.y_group), 1);              \
                sums[i][j] = (vector){0};                                                          \
            }                                                                                      \
            int64_t k = 0;                                                                         \
            do {                                                                                   \
                UNROLLED for (int i = 0; i < 2; i++)                                               \
                {                                                                                  \
                    __builtin_prefetch(next[i], 0, 2);                                             \
                    next[i] += steps[i];                                                           \
                }                                                                                  \
                EACH_SUM (ROWS, VECTORS) {                                                         \
                    sums[i][j] =                                                                   \
                        multiply_add(a[i][k], *VECTOR_AT(b, j, LANES, p.b_group), sums[i][j]);     \
                }                                                                                  \
                b += GROUP;                                                                        \
            } while ((k += p.a_depth) < p.depth * p.a_depth);                                      \
            if (p.adds) {                                                                          \
                EACH_SUM (ROWS, VECTORS) {                                                         \
                    sums[i][j] += *VECTOR_AT(y + i * GROUP, j, LANES, p.y_group);                  \
                }                                                                                  \
            }                                                                                      \
            EACH_SUM (ROWS, VECTORS) {                                                             \
                *VECTOR_AT(y + i * GROUP, j, LANES, p.y_group) = sums[i][j];                       \
            }                                                                                      \
        }                                                                                          \
        streams[0].next = next[0];                                                                 \
        streams[1].next = next[1];                                                                 \
    }

#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
DEFINE_STRIP(strip_of_8, 4, 4, 2, MULTIPLY_ADD)

#ifdef HAVE_TARGET_CLONES
#define MULTIPLY_ADD_256(a, b, sum) _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum)
#define MULTIPLY_ADD_512(a, b, sum) _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum)
/* clang-format off */
__attribute__((target("avx2,fma"))) DEFINE_STRIP(avx2_strip_by_6, 8, 6, 2, MULTIPLY_ADD_256)
__attribute__((target("avx2,fma"))) DEFINE_STRIP(avx2_strip_by_4, 8, 4, 2, MULTIPLY_ADD_256)
__attribute__((target("avx512f"))) DEFINE_STRIP(avx512_strip_of_16, 16, 8, 1, MULTIPLY_ADD_512)
__attribute__((target("avx512f"))) DEFINE_STRIP(avx512_strip_of_32, 16, 8, 2, MULTIPLY_ADD_512)
__attribute__((target("avx512f"))) DEFINE_STRIP(avx512_strip_of_48, 16, 8, 3, MULTIPLY_ADD_512)
#endif

/* Gives the width of the strip that it has done. */
static int64_t multiply_strip(const dpt_block *block, struct stream *streams, int64_t column)
/* clang-format on */
{
#ifdef HAVE_TARGET_CLONES
    if (DPT_USES_AVX512 && __builtin_cpu_supports("avx512f")) {
        int64_t left = block->columns - column;
        int64_t width = left < 48 ? left : left == 64 ? 32 : 48; /* 64 would leave a strip of 16 */
        (width == 16   ? avx512_strip_of_16
         : width == 32 ? avx512_strip_of_32
                       : avx512_strip_of_48)(block, streams, column, 0, block->rows);
        return width;
    }
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
        int64_t most = block->rows / 12 * 12;
        avx2_strip_by_6(block, streams, column, 0, most);
        avx2_strip_by_4(block, streams, column, most, block->rows);
        return 16;
    }
#endif
    strip_of_8(block, streams, column, 0, block->rows);
    return 8;
}

void dpt_block_multiply(const dpt_block *block)
{
    double each = sizeof(float) / (double)(block->rows * block->columns * block->depth);
    struct stream streams[2];
    for (int i = 0; i < 2; i++) {
        streams[i] = (struct stream){(const char *)block->ahead[i].first,
                                     each * (double)block->ahead[i].count};
    }
    for (int64_t column = 0; column < block->columns;) {
        column += multiply_strip(block, streams, column);
    }
}
