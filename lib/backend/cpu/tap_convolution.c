/* Convolution as a product for each tap, over only the positions at which that tap is not on
 * padding. The small images of a network's deep layers are mostly edge, so this saves a half or
 * more. The weights are read where they lie, and the products skip the zeros that a ReLU has left.
 */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "backend/cpu/products.h"
#include "base/vector.h"

#include <string.h>

enum { MOST_ROWS = 512, THREAD_COLUMNS = 64 };
/* In a narrower layer, gathering the rows costs more than all that saves. */
enum { LEAST_WIDTH = 128 };

bool dpt_suits_taps(const dpt_stencil *s, int threads)
{
    int64_t least = dpt_max(LEAST_WIDTH, (int64_t)threads * THREAD_COLUMNS);
    return s->groups == 1 && s->samples && dpt_min(s->channels, s->filters) >= least;
}

/* Some positions that a tap connects, as rows of the whole input and output. */
struct pairs {
    int64_t count;
    int64_t inputs[MOST_ROWS], outputs[MOST_ROWS];
};

/* The outputs along each axis whose tap lies within the input, and the input of the first. */
struct reach {
    dpt_range outputs[3];
    int64_t inputs[3];
    int64_t count; /* in all samples */
};

static struct reach reach_of(const dpt_stencil *s, int64_t tap)
{
    struct reach reach = {.count = s->samples};
    for (int axis = 2; axis >= 0; tap /= s->size[axis--]) {
        int64_t shift = tap % s->size[axis] * s->dilation[axis] - s->padding[axis];
        int64_t first = dpt_divide_up(dpt_max(0, -shift), s->stride[axis]);
        int64_t end = dpt_divide_up(dpt_max(0, s->input[axis] - shift), s->stride[axis]);
        reach.outputs[axis] = (dpt_range){first, dpt_max(0, dpt_min(end, s->output[axis]) - first)};
        reach.inputs[axis] = first * s->stride[axis] + shift;
        reach.count *= reach.outputs[axis].count;
    }
    return reach;
}

static void list_pairs(const dpt_stencil *s, const struct reach *reach, dpt_range range,
                       struct pairs *pairs)
{
    pairs->count = range.count;
    for (int64_t i = 0; i < range.count; i++) {
        int64_t at[3];
        int64_t sample = range.first + i;
        for (int axis = 2; axis >= 0; sample /= reach->outputs[axis--].count) {
            at[axis] = sample % reach->outputs[axis].count;
        }
        int64_t input = sample;
        int64_t output = sample;
        for (int axis = 0; axis < 3; axis++) {
            input = input * s->input[axis] + reach->inputs[axis] + at[axis] * s->stride[axis];
            output = output * s->output[axis] + reach->outputs[axis].first + at[axis];
        }
        pairs->inputs[i] = input;
        pairs->outputs[i] = output;
    }
}

static dpt_matrix gather(float *to, dpt_matrix image, const int64_t *rows, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        memcpy(to + i * image.columns, image.data + rows[i] * image.row_stride,
               (size_t)image.columns * sizeof *to);
    }
    return (dpt_matrix){to, count, image.columns, image.columns, 1};
}

DPT_VECTORISED static void add_rows(dpt_matrix image, const int64_t *rows, dpt_matrix from)
{
    for (int64_t i = 0; i < from.rows; i++) {
        float *y = image.data + rows[i] * image.row_stride;
        const float *x = from.data + i * from.row_stride;
#pragma omp simd
        for (int64_t column = 0; column < from.columns; column++) {
            y[column] += x[column];
        }
    }
}

static void clear(dpt_matrix m)
{
    for (int64_t row = 0; row < m.rows; row++) {
        memset(m.data + row * m.row_stride, 0, (size_t)m.columns * sizeof *m.data);
    }
}

/* Positions by channels, positions by filters, and the first tap's filters by channels. Any of them
 * may be a gradient. */
struct operands {
    dpt_matrix input, output, weights;
};

static struct operands operands_of(const dpt_cpu_call *call)
{
    const dpt_stencil *s = &call->node->stencil;
    dpt_direction to = call->node->direction;
    float *result = call->outputs[0];
    return (struct operands){{to == DPT_TO_INPUT ? result : call->inputs[0],
                              s->samples * dpt_volume(s->input), s->channels, s->channels, 1},
                             {to == DPT_FORWARD ? result : call->inputs[to == DPT_TO_WEIGHTS],
                              s->samples * dpt_volume(s->output), s->filters, s->filters, 1},
                             {to == DPT_TO_WEIGHTS ? result : call->inputs[1], s->filters,
                              s->channels, dpt_volume(s->size) * s->channels, 1}};
}

static void multiply(dpt_factors f, float *scratch)
{
    dpt_multiplier *sparse = dpt_sparse_multiplier(f, DPT_SPARSE_LIMIT);
    (sparse ? sparse : dpt_dense_multiplier())(f, scratch);
}

static void connect(dpt_direction to, struct operands o, const struct pairs *pairs, bool adds,
                    float *scratch)
{
    int64_t count = pairs->count;
    float *room = scratch + DPT_PRODUCT_SCRATCH;
    dpt_matrix x = {room, count, o.input.columns, o.input.columns, 1};
    dpt_matrix y = {room + count * x.columns, count, o.output.columns, o.output.columns, 1};
    if (to != DPT_TO_INPUT) {
        gather(x.data, o.input, pairs->inputs, count);
    }
    if (to != DPT_FORWARD) {
        gather(y.data, o.output, pairs->outputs, count);
    }
    if (to == DPT_FORWARD) {
        multiply((dpt_factors){.y = y, .a = x, .b = dpt_transposed(o.weights)}, scratch);
        add_rows(o.output, pairs->outputs, y);
    } else if (to == DPT_TO_INPUT) {
        multiply((dpt_factors){.y = x, .a = y, .b = o.weights}, scratch);
        add_rows(o.input, pairs->inputs, x);
    } else {
        dpt_matrix addend = adds ? o.weights : (dpt_matrix){0};
        multiply((dpt_factors){o.weights, dpt_transposed(y), x, addend, false}, scratch);
    }
}

static int64_t scratch_each(const dpt_stencil *s)
{
    int64_t rows = dpt_min(MOST_ROWS, s->samples * dpt_volume(s->output));
    return DPT_PRODUCT_SCRATCH + dpt_padded(rows * (s->channels + s->filters));
}

/* A thread takes some of the result's channels or filters, in units of THREAD_COLUMNS. */
static void run_share(const dpt_cpu_call *call, dpt_cpu_share share)
{
    const dpt_stencil *s = &call->node->stencil;
    dpt_direction to = call->node->direction;
    struct operands o = operands_of(call);
    dpt_range own = {share.first * THREAD_COLUMNS, (share.end - share.first) * THREAD_COLUMNS};
    if (to == DPT_TO_INPUT) {
        o.input = dpt_columns_of(o.input, own.first, own.count);
        o.weights = dpt_columns_of(o.weights, own.first, own.count);
    } else {
        o.output = dpt_columns_of(o.output, own.first, own.count);
        o.weights = dpt_rows_of(o.weights, own.first, own.count);
    }
    if (to != DPT_TO_WEIGHTS) {
        clear(to == DPT_FORWARD ? o.output : o.input);
    }
    for (int64_t tap = 0; tap < dpt_volume(s->size); tap++, o.weights.data += s->channels) {
        struct reach reach = reach_of(s, tap);
        if (to == DPT_TO_WEIGHTS && !reach.count) {
            clear(o.weights);
        }
        int64_t blocks = dpt_divide_up(reach.count, MOST_ROWS);
        for (int64_t block = 0; block < blocks; block++) {
            struct pairs pairs;
            list_pairs(s, &reach, dpt_share(reach.count, block, blocks), &pairs);
            connect(to, o, &pairs, block > 0, call->scratch + share.thread * scratch_each(s));
        }
    }
}

static int64_t units_of(const dpt_cpu_call *call)
{
    const dpt_stencil *s = &call->node->stencil;
    return dpt_divide_up(call->node->direction == DPT_TO_INPUT ? s->channels : s->filters,
                         THREAD_COLUMNS);
}

static int threads_of(const dpt_cpu_call *call)
{
    return (int)dpt_min(call->team->threads, units_of(call));
}

static dpt_error *run(const dpt_cpu_call *call)
{
    dpt_cpu_share_out(call, threads_of(call), units_of(call), run_share);
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    call->scratch_count = threads_of(call) * scratch_each(&call->node->stencil);
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_tap_convolution = {.prepare = prepare, .run = run};
