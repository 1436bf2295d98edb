/* Contractions within packed samples. Each operand is a set of strides over query, key and head,
 * so two loops serve every form: dot products, and weighted sums of vectors. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/vector.h"

#include <string.h>

enum { QUERY, KEY, HEAD, AXES };

/* Heads are too narrow for the compiler's own vector loops to pay. */
typedef float lanes __attribute__((vector_size(32), aligned(sizeof(float)), may_alias));
enum { LANES = sizeof(lanes) / sizeof(float) };

/* A sample's first rows. */
struct start {
    int64_t token, pair;
};

struct operand {
    float *data;
    int64_t stride[AXES];
};

static int64_t offset_of(const dpt_contraction *c, dpt_indexing indexing, struct start start)
{
    if (indexing == DPT_BY_QUERY || indexing == DPT_BY_KEY) {
        return start.token * c->heads * c->width;
    }
    return start.pair * (indexing == DPT_BY_PAIR ? c->width : c->heads);
}

static struct operand operand_of(const dpt_cpu_call *call, int position, struct start start,
                                 int64_t size)
{
    const dpt_contraction *c = &call->node->contraction;
    float *data = position == 2 ? call->outputs[0] : call->inputs[position];
    data += offset_of(c, c->indexing[position], start);
    switch (c->indexing[position]) {
    case DPT_BY_QUERY:
        return (struct operand){data, {c->heads * c->width, 0, c->width}};
    case DPT_BY_KEY:
        return (struct operand){data, {0, c->heads * c->width, c->width}};
    case DPT_BY_PAIR:
        return (struct operand){data, {size * c->width, c->width, 0}};
    default:
        return (struct operand){data, {size * c->heads, c->heads, 1}};
    }
}

static inline float dot(const float *a, const float *b, int64_t width)
{
    lanes sums = {0};
    int64_t done = 0;
    for (; done + LANES <= width; done += LANES) {
        sums += *(const lanes *)(a + done) * *(const lanes *)(b + done);
    }
    typedef float half __attribute__((vector_size(sizeof(lanes) / 2)));
    half four =
        (half){sums[0], sums[1], sums[2], sums[3]} + (half){sums[4], sums[5], sums[6], sums[7]};
    four += (half){four[2], four[3], four[0], four[1]};
    float sum = four[0] + four[1];
    for (; done < width; done++) {
        sum += a[done] * b[done];
    }
    return sum;
}

DPT_VECTORISED static void dot_products(struct operand a, struct operand b, float *y,
                                        const int64_t *sizes, int64_t width)
{
    for (int64_t query = 0; query < sizes[QUERY]; query++) {
        for (int64_t key = 0; key < sizes[KEY]; key++) {
            const float *left = a.data + query * a.stride[QUERY] + key * a.stride[KEY];
            const float *right = b.data + query * b.stride[QUERY] + key * b.stride[KEY];
            for (int64_t head = 0; head < sizes[HEAD]; head++) {
                *y++ = dot(left + head * a.stride[HEAD], right + head * b.stride[HEAD], width);
            }
        }
    }
}

static inline void weighted_sum(float *y, int64_t width, int64_t count, const float *weights,
                                int64_t weight_stride, const float *x, int64_t x_stride)
{
    int64_t done = 0;
    for (; done + 2 * (int64_t)LANES <= width; done += 2 * (int64_t)LANES) {
        lanes low = {0};
        lanes high = {0};
        for (int64_t i = 0; i < count; i++) {
            low += weights[i * weight_stride] * *(const lanes *)(x + i * x_stride + done);
            high += weights[i * weight_stride] * *(const lanes *)(x + i * x_stride + done + LANES);
        }
        *(lanes *)(y + done) = low;
        *(lanes *)(y + done + LANES) = high;
    }
    for (; done + LANES <= width; done += LANES) {
        lanes sum = {0};
        for (int64_t i = 0; i < count; i++) {
            sum += weights[i * weight_stride] * *(const lanes *)(x + i * x_stride + done);
        }
        *(lanes *)(y + done) = sum;
    }
    for (; done < width; done++) {
        float sum = 0;
        for (int64_t i = 0; i < count; i++) {
            sum += weights[i * weight_stride] * x[i * x_stride + done];
        }
        y[done] = sum;
    }
}

DPT_VECTORISED static void weighted_sums(struct operand weights, struct operand x, struct operand y,
                                         const int64_t *sizes, int64_t width)
{
    int summed = y.stride[QUERY] == 0 ? QUERY : y.stride[KEY] == 0 ? KEY : HEAD;
    int outer = summed == QUERY ? KEY : QUERY;
    int inner = summed == HEAD ? KEY : HEAD;
    for (int64_t i = 0; i < sizes[outer]; i++) {
        for (int64_t j = 0; j < sizes[inner]; j++) {
            weighted_sum(y.data + i * y.stride[outer] + j * y.stride[inner], width, sizes[summed],
                         weights.data + i * weights.stride[outer] + j * weights.stride[inner],
                         weights.stride[summed], x.data + i * x.stride[outer] + j * x.stride[inner],
                         x.stride[summed]);
        }
    }
}

static void contract_sample(const dpt_cpu_call *call, struct start start, int64_t size)
{
    const dpt_contraction *c = &call->node->contraction;
    const int64_t sizes[AXES] = {size, size, c->heads};
    int first = c->indexing[1] == DPT_BY_PAIR_AND_HEAD;
    struct operand a = operand_of(call, first, start, size);
    struct operand b = operand_of(call, !first, start, size);
    struct operand y = operand_of(call, 2, start, size);
    if (c->indexing[2] == DPT_BY_PAIR_AND_HEAD) {
        dot_products(a, b, y.data, sizes, c->width);
    } else {
        weighted_sums(a, b, y, sizes, c->width);
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const dpt_contraction *c = &call->node->contraction;
    struct start *starts = call->state;
    for (int64_t i = 0; i < c->samples; i++) {
        int64_t size = (int64_t)call->inputs[2][i];
        starts[i + 1] = (struct start){starts[i].token + size, starts[i].pair + size * size};
    }
    struct start end = starts[c->samples];
    int threads = dpt_cpu_threads(call, end.pair * c->heads * c->width);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int64_t i = 0; i < c->samples; i++) {
        contract_sample(call, starts[i], starts[i + 1].token - starts[i].token);
    }
    int64_t written = offset_of(c, c->indexing[2], end);
    memset(call->outputs[0] + written, 0,
           (size_t)(dpt_count_of(call->graph, call->node->outputs[0]) - written) * sizeof(float));
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    struct start *starts;
    DPT_TRY(DPT_NEW(call->graph->pool, starts, call->node->contraction.samples + 1));
    call->state = starts;
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_contract = {prepare, run};
