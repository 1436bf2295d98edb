/* The plain matrix product: where there is neither oneDNN nor AVX2, for empty matrices, and to
 * check against. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "backend/formulas.h"
#include "base/vector.h"

/* A panel of b is copied so that its rows are contiguous, and then serves every row of a. */
enum { PANEL_WIDTH = 64, PANEL_DEPTH = 128, NARROW_WIDTH = 16 };

typedef float panel[PANEL_DEPTH][PANEL_WIDTH];

/* Sums `lanes` columns, a constant so that they stay in registers, and keeps `width` of them. */
__attribute__((always_inline)) static inline void
add_lanes(float *y, int width, const float *a, int64_t stride, panel b, int depth, int lanes)
{
    float sums[PANEL_WIDTH];
    for (int column = 0; column < lanes; column++) {
        sums[column] = 0;
    }
    for (int k = 0; k < depth; k++) {
#pragma omp simd
        for (int column = 0; column < lanes; column++) {
            sums[column] += a[k * stride] * b[k][column];
        }
    }
    for (int column = 0; column < width; column++) {
        y[column] += sums[column];
    }
}

DPT_VECTORISED static void add_row(float *y, int width, const float *a, int64_t stride, panel b,
                                   int depth)
{
    if (width <= NARROW_WIDTH) {
        add_lanes(y, width, a, stride, b, depth, NARROW_WIDTH);
    } else {
        add_lanes(y, width, a, stride, b, depth, PANEL_WIDTH);
    }
}

/* One batch's matrices, with the floats from each stored row to the next. */
struct matrices {
    const dpt_matmul *sizes;
    const float *a, *b, *bias;
    float *y;
    int64_t a_stride, b_stride, y_stride;
};

static void add_panel(const struct matrices *m, dpt_range columns, dpt_range depths)
{
    panel b = {{0}};
    for (int64_t k = 0; k < depths.count; k++) {
        for (int64_t i = 0; i < columns.count; i++) {
            int64_t depth = depths.first + k;
            int64_t column = columns.first + i;
            b[k][i] = m->b[m->sizes->transpose_b ? column * m->b_stride + depth
                                                 : depth * m->b_stride + column];
        }
    }
    int64_t row_stride = m->sizes->transpose_a ? 1 : m->a_stride;
    int64_t depth_stride = m->sizes->transpose_a ? m->a_stride : 1;
    for (int64_t row = 0; row < m->sizes->rows; row++) {
        add_row(m->y + row * m->y_stride + columns.first, (int)columns.count,
                m->a + row * row_stride + depths.first * depth_stride, depth_stride, b,
                (int)depths.count);
    }
}

static void compute_columns(struct matrices m, dpt_range columns)
{
    const dpt_matmul *sizes = m.sizes;
    int64_t end = columns.first + columns.count;
    for (int64_t row = 0; row < sizes->rows; row++) {
        for (int64_t column = columns.first; column < end; column++) {
            m.y[row * m.y_stride + column] = m.bias ? m.bias[column] : 0;
        }
    }
    for (int64_t depth = 0; sizes->rows && depth < sizes->depth; depth += PANEL_DEPTH) {
        add_panel(&m, columns, (dpt_range){depth, dpt_min(PANEL_DEPTH, sizes->depth - depth)});
    }
    for (int64_t row = 0; sizes->relu && row < sizes->rows; row++) {
        for (int64_t column = columns.first; column < end; column++) {
            float *value = &m.y[row * m.y_stride + column];
            *value = *value < 0 ? 0 : *value;
        }
    }
}

static struct matrices matrices_of(const dpt_cpu_call *call, int64_t batch)
{
    const dpt_matmul *sizes = &call->node->matmul;
    dpt_strides a = dpt_strides_of(sizes, 0);
    dpt_strides b = dpt_strides_of(sizes, 1);
    dpt_strides y = dpt_strides_of(sizes, 2);
    return (struct matrices){sizes,
                             call->inputs[0] + batch * a.batch,
                             call->inputs[1] + batch * b.batch,
                             call->node->input_count > 2 ? call->inputs[2] : NULL,
                             call->outputs[0] + batch * y.batch,
                             a.row,
                             b.row,
                             y.row};
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_matmul *sizes = &call->node->matmul;
    int64_t panels = dpt_divide_up(sizes->columns, PANEL_WIDTH);
    int threads = dpt_cpu_threads(call, sizes->batches * sizes->rows * sizes->columns * 16);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int64_t i = 0; i < sizes->batches * panels; i++) {
        int64_t first = i % panels * PANEL_WIDTH;
        compute_columns(matrices_of(call, i / panels),
                        (dpt_range){first, dpt_min(PANEL_WIDTH, sizes->columns - first)});
    }
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_matmul = {.run = run};
