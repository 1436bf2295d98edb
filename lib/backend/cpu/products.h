/* dpt's own matrix products, on the calling thread. With either method, an element's bits depend on
 * neither the other rows nor the other columns, so threads may share the result out in any way. */
#ifndef DPT_BACKEND_CPU_PRODUCTS_H
#define DPT_BACKEND_CPU_PRODUCTS_H

#include "backend/cpu/matrix.h"

/* y = a b + addend, where none is empty. The addend is y, a row with a stride of 0, or without
 * data.
 */
typedef struct dpt_factors {
    dpt_matrix y, a, b, addend;
    bool relu;
} dpt_factors;

static inline dpt_factors dpt_transposed_factors(dpt_factors f)
{
    return (dpt_factors){dpt_transposed(f.y), dpt_transposed(f.b), dpt_transposed(f.a),
                         dpt_transposed(f.addend), f.relu};
}

static inline dpt_factors dpt_rows_of_factors(dpt_factors f, int64_t first, int64_t count)
{
    return (dpt_factors){dpt_rows_of(f.y, first, count), dpt_rows_of(f.a, first, count), f.b,
                         dpt_rows_of(f.addend, first, count), f.relu};
}

/* Cuts the result along its longer side. A part may be empty. */
static inline dpt_factors dpt_part_of_factors(dpt_factors f, int64_t part, int64_t parts)
{
    bool is_wide = f.y.columns > f.y.rows;
    f = is_wide ? dpt_transposed_factors(f) : f;
    int64_t unit = f.y.rows >= 128 * parts ? 64 : 16;
    dpt_range own = dpt_share(dpt_divide_up(f.y.rows, unit), part, parts);
    f = dpt_rows_of_factors(f, own.first * unit, own.count * unit);
    return is_wide ? dpt_transposed_factors(f) : f;
}

/* The part that adds some of each element's terms. The parts must be done in their order. */
static inline dpt_factors dpt_terms_of_factors(dpt_factors f, int64_t first, int64_t count)
{
    return (dpt_factors){f.y, dpt_columns_of(f.a, first, count), dpt_rows_of(f.b, first, count),
                         first ? f.y : f.addend, f.relu && first + count >= f.b.rows};
}

/* Whether a kernel can work on rows of the result, `width` floats at a time, where they lie. */
static inline bool dpt_has_whole_rows(dpt_matrix y, dpt_matrix addend, int64_t width)
{
    return y.columns == width && y.column_stride == 1 &&
           (!addend.data || addend.column_stride == 1);
}

/* Floats, aligned as the cache's lines. */
enum { DPT_PRODUCT_SCRATCH = 1 << 17 };

typedef void dpt_multiplier(dpt_factors f, float *scratch);

/* NULL on a processor without AVX2. */
dpt_multiplier *dpt_dense_multiplier(void);

/* One that skips the zeros of a factor, if that leaves less than `limit` of the operations; else
 * NULL. It looks at a fixed sample of each factor. A zero then hides an infinity or NaN in the
 * other. */
dpt_multiplier *dpt_sparse_multiplier(dpt_factors f, double limit);
/* The limit at which it beats the dense one. */
#define DPT_SPARSE_LIMIT 0.65

#endif
