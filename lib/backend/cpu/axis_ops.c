/* The operators along one axis, which move or mix blocks of a tensor. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "backend/cpu/matrix.h"
#include "base/vector.h"

#include <string.h>

static void copy_blocks(float *y, int64_t y_stride, float *x, int64_t x_stride, int64_t count,
                        int64_t first, int64_t end)
{
    dpt_matrix from = dpt_rows_of((dpt_matrix){x, end, count, x_stride, 1}, first, end - first);
    if (from.rows && count > 0) {
        dpt_matrix_copy(dpt_matrix_like(from, y + first * y_stride, y_stride), from);
    }
}

static void slice(const dpt_cpu_call *call, dpt_cpu_share share)
{
    dpt_line line = call->node->line;
    int64_t y_stride = line.to * line.inner;
    int64_t start = dpt_max(0, line.first);
    int64_t count = dpt_min(line.from, line.first + line.to) - start;
    if (count < line.to) {
        memset(call->outputs[0] + share.first * y_stride, 0,
               (size_t)((share.end - share.first) * y_stride) * sizeof(float));
    }
    if (count > 0) {
        copy_blocks(call->outputs[0] + (start - line.first) * line.inner, y_stride,
                    call->inputs[0] + start * line.inner, line.from * line.inner,
                    count * line.inner, share.first, share.end);
    }
}

static void join(const dpt_cpu_call *call, dpt_cpu_share share)
{
    /* A few rows at a time, so that the output is written while it is in the cache. */
    enum { ROWS = 64 };
    dpt_line line = call->node->line;
    for (int64_t first = share.first; first < share.end; first += ROWS) {
        float *y = call->outputs[0];
        for (int i = 0; i < call->node->input_count; i++) {
            int64_t count =
                call->graph->tensors[call->node->inputs[i]].shape.size[line.axis] * line.inner;
            copy_blocks(y, line.to * line.inner, call->inputs[i], count, count, first,
                        dpt_min(first + ROWS, share.end));
            y += count;
        }
    }
}

static void transpose(const dpt_cpu_call *call, dpt_cpu_share share)
{
    int64_t rows = call->node->line.from;
    int64_t columns = call->node->line.to;
    for (int64_t at = share.first * rows * columns; at < share.end * rows * columns;
         at += rows * columns) {
        dpt_matrix x =
            dpt_transposed((dpt_matrix){call->inputs[0] + at, rows, columns, columns, 1});
        dpt_matrix_copy(dpt_matrix_like(x, call->outputs[0] + at, rows), x);
    }
}

static void transpose_blocks(const dpt_cpu_call *call, dpt_cpu_share share)
{
    dpt_line line = call->node->line;
    int64_t each = line.from * line.to * line.inner;
    for (int64_t outer = share.first; outer < share.end; outer++) {
        for (int64_t row = 0; row < line.from; row++) {
            copy_blocks(call->outputs[0] + outer * each + row * line.inner, line.from * line.inner,
                        call->inputs[0] + outer * each + row * line.to * line.inner, line.inner,
                        line.inner, 0, line.to);
        }
    }
}

DPT_VECTORISED static void mix(const dpt_cpu_call *call, dpt_cpu_share share)
{
    dpt_line line = call->node->line;
    dpt_mixture mixture = dpt_mixture_in(call->inputs[1], line.to);
    for (int64_t outer = share.first; outer < share.end; outer++) {
        const float *x = call->inputs[0] + outer * line.from * line.inner;
        float *y = call->outputs[0] + outer * line.to * line.inner;
        for (int64_t to = 0; to < line.to; to++, y += line.inner) {
            int64_t first = (int64_t)mixture.starts[to];
            int64_t end = (int64_t)mixture.starts[to + 1];
            int64_t i = 0;
            for (; i + 2L * DPT_OCTET <= line.inner; i += 2L * DPT_OCTET) {
                dpt_octet low = {0};
                dpt_octet high = {0};
                for (int64_t k = first; k < end; k++) {
                    const float *source = x + (int64_t)mixture.sources[k] * line.inner + i;
                    low += mixture.weights[k] * *(const dpt_octet *)source;
                    high += mixture.weights[k] * *(const dpt_octet *)(source + DPT_OCTET);
                }
                *(dpt_octet *)(y + i) = low;
                *(dpt_octet *)(y + i + DPT_OCTET) = high;
            }
            for (; i < line.inner; i++) {
                float sum = 0;
                for (int64_t k = first; k < end; k++) {
                    sum += mixture.weights[k] * x[(int64_t)mixture.sources[k] * line.inner + i];
                }
                y[i] = sum;
            }
        }
    }
}

/* A thread takes some of the outer positions. */
static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_node *node = call->node;
    dpt_cpu_work *const works[DPT_OPERATOR_COUNT] = {
        [DPT_SLICE] = slice,
        [DPT_JOIN] = join,
        [DPT_TRANSPOSE] = node->line.inner == 1 ? transpose : transpose_blocks,
        [DPT_MIX] = mix,
    };
    int threads = dpt_cpu_threads(call, dpt_count_of(call->graph, node->outputs[0]));
    dpt_cpu_share_out(call, threads, node->line.outer, works[node->op]);
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_lines = {.run = run};
