/* Products with a factor that has many zeros, as counts of genes do, and whatever has passed a
 * ReLU.
 *
 * A row of the result is the sum of those rows of b for which a has a value. 64 of them lie in the
 * first-level cache at a time, and the bits of a word name them. */
#include "config.h"

#include "backend/cpu/products.h"

#include <math.h>

#ifdef HAVE_TARGET_CLONES
#include <immintrin.h>
#endif

enum { WORD = 64, WIDTH = 64, DEPTH = 256, BLOCK_ROWS = 256, BAND = 16 };

typedef uint64_t mask __attribute__((may_alias));

struct room {
    float b[WORD][WIDTH];
    float y[BLOCK_ROWS][WIDTH];
    float a[DEPTH / WORD * BLOCK_ROWS][WORD];
    mask masks[DEPTH / WORD * BLOCK_ROWS];
} __attribute__((may_alias));

_Static_assert(sizeof(struct room) <= DPT_PRODUCT_SCRATCH * sizeof(float), "the copies fit");

static inline uint64_t mask_of(const float *x)
{
    uint64_t bits = 0;
#ifdef HAVE_TARGET_CLONES
#pragma GCC unroll 4
    for (int i = 0; i < WORD; i += 16) {
        __m128i flags[4];
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            flags[j] = (__m128i)_mm_cmpneq_ps(_mm_loadu_ps(&x[i + 4 * j]), _mm_setzero_ps());
        }
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(flags[0], flags[1]),
                                        _mm_packs_epi32(flags[2], flags[3]));
        bits |= (uint64_t)_mm_movemask_epi8(bytes) << i;
    }
#else
    for (int i = 0; i < WORD; i++) {
        bits |= (uint64_t)(x[i] != 0) << i;
    }
#endif
    return bits;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the variable */
#define EACH_VECTOR(j, LANES) _Pragma("GCC unroll 16") for (int64_t j = 0; j < WIDTH / (LANES); j++)

/* Its a and b are the copies, and all its rows are contiguous and have 64 floats. A macro, because
 * the vector's type differs. */
#define DEFINE_PANEL(name, LANES, multiply_add)                                                    \
    static void name(const dpt_factors *factors, const mask *masks, dpt_matrix next_b)             \
    {                                                                                              \
        typedef float vector __attribute__((vector_size(4 * (LANES)), aligned(4), may_alias));     \
        typedef int bits __attribute__((vector_size(4 * (LANES))));                                \
        const dpt_factors f = *factors;                                                            \
        dpt_prefetcher ahead = dpt_prefetcher_of(next_b, dpt_divide_up(f.y.rows, BAND));           \
        for (int64_t row = 0; row < f.y.rows; row++) {                                             \
            if (row % BAND == 0) {                                                                 \
                dpt_prefetch(&ahead);                                                              \
            }                                                                                      \
            vector sums[WIDTH / (LANES)];                                                          \
            EACH_VECTOR (j, LANES) {                                                               \
                sums[j] = ((const vector *)(f.addend.data + row * f.addend.row_stride))[j];        \
            }                                                                                      \
            const float *a = f.a.data + row * WORD;                                                \
            for (uint64_t left = masks[row]; left; left &= left - 1) {                             \
                int64_t k = __builtin_ctzll(left);                                                 \
                const vector *b = (const vector *)(f.b.data + k * WIDTH);                          \
                EACH_VECTOR (j, LANES) {                                                           \
                    sums[j] = multiply_add(a[k], b[j], sums[j]);                                   \
                }                                                                                  \
            }                                                                                      \
            if (f.relu) {                                                                          \
                EACH_VECTOR (j, LANES) {                                                           \
                    sums[j] = (vector)((bits)sums[j] & ~(sums[j] < 0));                            \
                }                                                                                  \
            }                                                                                      \
            EACH_VECTOR (j, LANES) {                                                               \
                ((vector *)(f.y.data + row * f.y.row_stride))[j] = sums[j];                        \
            }                                                                                      \
        }                                                                                          \
    }

#define MULTIPLY_ADD(a, b, sum) ((a) * (b) + (sum))
DEFINE_PANEL(portable_panel, 4, MULTIPLY_ADD)

#ifdef HAVE_TARGET_CLONES
#define MULTIPLY_ADD_256(a, b, sum) _mm256_fmadd_ps(_mm256_set1_ps(a), b, sum)
#define MULTIPLY_ADD_512(a, b, sum) _mm512_fmadd_ps(_mm512_set1_ps(a), b, sum)
/* clang-format off */
__attribute__((target("avx2,fma,bmi"))) DEFINE_PANEL(avx2_panel, 8, MULTIPLY_ADD_256)
__attribute__((target("avx512f,bmi"))) DEFINE_PANEL(avx512_panel, 16, MULTIPLY_ADD_512)
#endif

static void multiply_panel(const dpt_factors *f, const mask *masks, dpt_matrix next_b)
/* clang-format on */
{
#ifdef HAVE_TARGET_CLONES
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi")) {
        bool is_wide = DPT_USES_AVX512 && __builtin_cpu_supports("avx512f");
        (is_wide ? avx512_panel : avx2_panel)(f, masks, next_b);
        return;
    }
#endif
    portable_panel(f, masks, next_b);
}

static void multiply_strip(dpt_factors f, int64_t column, struct room *room)
{
    static float zeros[WIDTH];
    dpt_matrix y = dpt_columns_of(f.y, column, WIDTH);
    dpt_matrix b = dpt_columns_of(f.b, column, WIDTH);
    dpt_matrix sums = dpt_matrix_like(y, room->y[0], WIDTH);
    dpt_matrix addend = dpt_columns_of(f.addend, column, WIDTH);
    bool in_place = dpt_has_whole_rows(y, addend, WIDTH);
    if (!addend.data) {
        addend = dpt_matrix_like(y, zeros, 0);
    } else if (!in_place) {
        addend = dpt_matrix_pack(sums.data, WIDTH, addend);
    }
    for (int64_t k = 0, first = 0; k < b.rows; k += WORD, first += y.rows, addend = sums) {
        bool is_last = k + WORD >= b.rows;
        dpt_factors panel = {is_last && in_place ? y : sums,
                             {.data = room->a[first]},
                             dpt_matrix_pack(room->b[0], WIDTH, dpt_rows_of(b, k, WORD)),
                             addend,
                             is_last && f.relu};
        dpt_matrix next = is_last ? dpt_columns_of(f.b, column + WIDTH, WIDTH) : b;
        multiply_panel(&panel, room->masks + first,
                       dpt_rows_of(next, is_last ? 0 : k + WORD, WORD));
    }
    if (!in_place) {
        dpt_matrix_copy(y, sums);
    }
}

static void multiply_block(dpt_factors f, struct room *room)
{
    for (int64_t k = 0, first = 0; k < f.b.rows; k += WORD, first += f.y.rows) {
        dpt_matrix_pack(room->a[first], WORD, dpt_columns_of(f.a, k, WORD));
        for (int64_t row = first; row < first + f.y.rows; row++) {
            room->masks[row] = mask_of(room->a[row]);
        }
    }
    for (int64_t column = 0; column < f.y.columns; column += WIDTH) {
        multiply_strip(f, column, room);
    }
}

static void skip_zeros_of_a(dpt_factors f, float *scratch)
{
    int64_t rows = dpt_even_block(f.y.rows, BLOCK_ROWS, 16);
    for (int64_t row = 0; row < f.y.rows; row += rows) {
        for (int64_t k = 0; k < f.b.rows; k += DEPTH) {
            multiply_block(dpt_terms_of_factors(dpt_rows_of_factors(f, row, rows), k, DEPTH),
                           (struct room *)(void *)scratch);
        }
    }
}

static void skip_zeros_of_b(dpt_factors f, float *scratch)
{
    skip_zeros_of_a(dpt_transposed_factors(f), scratch);
}

/* Operations on the values of a, for each of a dense product's. A run of values shares a line of
 * the cache, and the golden ratio spreads the runs over the stored columns. */
static double cost_of_skipping(dpt_factors f)
{
    enum { RUNS = 32, RUN = 8, LEAST_SIZE = 16 };
    dpt_matrix a = f.a.column_stride == 1 ? f.a : dpt_transposed(f.a);
    if (dpt_min(f.y.columns, dpt_min(a.rows, a.columns)) < LEAST_SIZE) {
        return HUGE_VAL;
    }
    int values = 0;
    for (uint32_t run = 0; run < RUNS; run++) {
        int64_t column = (a.columns - RUN + 1) * (run * 40503 % 65536) / 65536;
        const float *x = a.data + (2 * run + 1) * a.rows / (2L * RUNS) * a.row_stride + column;
        for (int i = 0; i < RUN; i++) {
            values += x[i] != 0;
        }
    }
    int64_t width = dpt_divide_up(f.y.columns, WIDTH) * WIDTH;
    return (double)(values * width) / (double)(f.y.columns * RUNS * RUN);
}

dpt_multiplier *dpt_sparse_multiplier(dpt_factors f, double limit)
{
    double of_a = cost_of_skipping(f);
    double of_b = cost_of_skipping(dpt_transposed_factors(f));
    if (fmin(of_a, of_b) >= limit) {
        return NULL;
    }
    /* The second takes a further copy, to transpose the result. */
    return of_a <= of_b + 0.05 ? skip_zeros_of_a : skip_zeros_of_b;
}
