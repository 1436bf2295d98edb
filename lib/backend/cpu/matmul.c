/* The plain matrix product: for builds without oneDNN, for empty matrices, and to check against. */
#include "config.h"

#include "backend/cpu/kernel.h"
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

static void add_panel(const dpt_cpu_call *call, dpt_range columns, dpt_range depths)
{
    const dpt_matmul *matmul = &call->node->matmul;
    panel b = {{0}};
    for (int64_t k = 0; k < depths.count; k++) {
        for (int64_t i = 0; i < columns.count; i++) {
            int64_t depth = depths.first + k;
            int64_t column = columns.first + i;
            b[k][i] = call->inputs[1][matmul->transpose_b ? column * matmul->depth + depth
                                                          : depth * matmul->columns + column];
        }
    }
    int64_t row_stride = matmul->transpose_a ? 1 : matmul->depth;
    int64_t depth_stride = matmul->transpose_a ? matmul->rows : 1;
    for (int64_t row = 0; row < matmul->rows; row++) {
        add_row(call->outputs[0] + row * matmul->columns + columns.first, (int)columns.count,
                call->inputs[0] + row * row_stride + depths.first * depth_stride, depth_stride, b,
                (int)depths.count);
    }
}

static void compute_columns(const dpt_cpu_call *call, dpt_range columns)
{
    const dpt_matmul *matmul = &call->node->matmul;
    const float *bias = call->node->input_count > 2 ? call->inputs[2] : NULL;
    float *y = call->outputs[0];
    int64_t end = columns.first + columns.count;
    for (int64_t row = 0; row < matmul->rows; row++) {
        for (int64_t column = columns.first; column < end; column++) {
            y[row * matmul->columns + column] = bias ? bias[column] : 0;
        }
    }
    for (int64_t depth = 0; matmul->rows && depth < matmul->depth; depth += PANEL_DEPTH) {
        add_panel(call, columns, (dpt_range){depth, dpt_min(PANEL_DEPTH, matmul->depth - depth)});
    }
    for (int64_t row = 0; matmul->relu && row < matmul->rows; row++) {
        for (int64_t column = columns.first; column < end; column++) {
            float *value = &y[row * matmul->columns + column];
            *value = *value < 0 ? 0 : *value;
        }
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_matmul *matmul = &call->node->matmul;
#pragma omp parallel for num_threads(dpt_cpu_threads(call, matmul->rows * matmul->columns * 16))
    for (int64_t first = 0; first < matmul->columns; first += PANEL_WIDTH) {
        compute_columns(call, (dpt_range){first, dpt_min(PANEL_WIDTH, matmul->columns - first)});
    }
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_matmul = {.run = run};
