/* The operators along one axis, which move or blend blocks of a tensor. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/blend.h"
#include "base/vector.h"

#include <string.h>

/* Does the work for some of the outer positions. */
typedef void line_work(const dpt_cpu_call *call, int64_t first, int64_t end);

static dpt_error *share_out(const dpt_cpu_call *call, line_work *work)
{
    int threads = dpt_cpu_threads(call, dpt_count_of(call->graph, call->node->outputs[0]));
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; thread++) {
        dpt_range share = dpt_share(call->node->line.outer, thread, threads);
        work(call, share.first, share.first + share.count);
    }
    return NULL;
}

static void copy_blocks(float *y, int64_t y_stride, const float *x, int64_t x_stride, int64_t count,
                        int64_t first, int64_t end)
{
    for (int64_t outer = first; count > 0 && outer < end; outer++) {
        memcpy(y + outer * y_stride, x + outer * x_stride, (size_t)count * sizeof *y);
    }
}

static void slice(const dpt_cpu_call *call, int64_t first, int64_t end)
{
    dpt_line line = call->node->line;
    int64_t y_stride = line.to * line.inner;
    int64_t start = dpt_max(0, line.first);
    int64_t count = dpt_min(line.from, line.first + line.to) - start;
    if (count < line.to) {
        memset(call->outputs[0] + first * y_stride, 0,
               (size_t)((end - first) * y_stride) * sizeof(float));
    }
    if (count > 0) {
        copy_blocks(call->outputs[0] + (start - line.first) * line.inner, y_stride,
                    call->inputs[0] + start * line.inner, line.from * line.inner,
                    count * line.inner, first, end);
    }
}

static void join(const dpt_cpu_call *call, int64_t first, int64_t end)
{
    /* A few rows at a time, so that the output is written while it is in the cache. */
    enum { ROWS = 64 };
    dpt_line line = call->node->line;
    for (; first < end; first += ROWS) {
        float *y = call->outputs[0];
        for (int i = 0; i < call->node->input_count; i++) {
            int64_t count =
                call->graph->tensors[call->node->inputs[i]].shape.size[line.axis] * line.inner;
            copy_blocks(y, line.to * line.inner, call->inputs[i], count, count, first,
                        dpt_min(first + ROWS, end));
            y += count;
        }
    }
}

static void transpose(const dpt_cpu_call *call, int64_t first, int64_t end)
{
    enum { BAND = 16 };
    int64_t rows = call->node->line.from;
    int64_t columns = call->node->line.inner;
    for (int64_t outer = first; outer < end; outer++) {
        const float *x = call->inputs[0] + outer * rows * columns;
        float *y = call->outputs[0] + outer * rows * columns;
        for (int64_t band = 0; band < rows; band += BAND) {
            for (int64_t column = 0; column < columns; column++) {
                for (int64_t row = band; row < dpt_min(band + BAND, rows); row++) {
                    y[column * rows + row] = x[row * columns + column];
                }
            }
        }
    }
}

DPT_VECTORISED static void blend(const dpt_cpu_call *call, int64_t first, int64_t end)
{
    dpt_line line = call->node->line;
    const dpt_blend *blends = call->state;
    for (int64_t outer = first; outer < end; outer++) {
        const float *x = call->inputs[0] + outer * line.from * line.inner;
        float *y = call->outputs[0] + outer * line.to * line.inner;
        for (int64_t position = 0; position < line.to; position++, y += line.inner) {
            const float *low = x + blends[position].low * line.inner;
            const float *high = x + blends[position].high * line.inner;
            float weight = blends[position].weight;
#pragma omp simd
            for (int64_t i = 0; i < line.inner; i++) {
                y[i] = (1 - weight) * low[i] + weight * high[i];
            }
        }
    }
}

static inline void add_scaled(float *y, const float *x, float factor, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        y[i] += factor * x[i];
    }
}

DPT_VECTORISED static void spread(const dpt_cpu_call *call, int64_t first, int64_t end)
{
    dpt_line line = call->node->line;
    const dpt_blend *blends = call->state;
    for (int64_t outer = first; outer < end; outer++) {
        const float *dy = call->inputs[0] + outer * line.to * line.inner;
        float *dx = call->outputs[0] + outer * line.from * line.inner;
        memset(dx, 0, (size_t)(line.from * line.inner) * sizeof *dx);
        for (int64_t position = 0; position < line.to; position++, dy += line.inner) {
            add_scaled(dx + blends[position].low * line.inner, dy, 1 - blends[position].weight,
                       line.inner);
            add_scaled(dx + blends[position].high * line.inner, dy, blends[position].weight,
                       line.inner);
        }
    }
}

static dpt_error *prepare_resample(dpt_cpu_call *call)
{
    dpt_line line = call->node->line;
    dpt_blend *blends;
    DPT_TRY(DPT_NEW(call->graph->pool, blends, line.to));
    for (int64_t position = 0; position < line.to; position++) {
        blends[position] = dpt_blend_at(position, line.from, line.to);
    }
    call->state = blends;
    return NULL;
}

static dpt_error *run(const dpt_cpu_call *call)
{
    switch (call->node->op) {
    case DPT_SLICE:
        return share_out(call, slice);
    case DPT_JOIN:
        return share_out(call, join);
    case DPT_TRANSPOSE:
        return share_out(call, transpose);
    default:
        return share_out(call, call->node->direction == DPT_FORWARD ? blend : spread);
    }
}

const dpt_cpu_kernel dpt_cpu_move = {.run = run};
const dpt_cpu_kernel dpt_cpu_resample = {prepare_resample, run};
