/* Gathers and scatters of rows. A thread owns some rows of the output, so each sum has one order
 * however many threads there are. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/vector.h"

#include <string.h>

static void gather(const dpt_cpu_call *call, dpt_range mine)
{
    dpt_lookup lookup = call->node->lookup;
    size_t bytes = (size_t)lookup.columns * sizeof(float);
    for (int64_t i = mine.first; i < mine.first + mine.count; i++) {
        int64_t row = (int64_t)call->inputs[1][i];
        float *y = call->outputs[0] + i * lookup.columns;
        if (row >= 0 && row < lookup.rows) {
            memcpy(y, call->inputs[0] + row * lookup.columns, bytes);
        } else {
            memset(y, 0, bytes);
        }
    }
}

DPT_VECTORISED static void scatter(const dpt_cpu_call *call, dpt_range mine)
{
    dpt_lookup lookup = call->node->lookup;
    int64_t end = mine.first + mine.count;
    float neutral = lookup.fold == DPT_SUM ? 0 : -INFINITY;
    for (int64_t i = mine.first * lookup.columns; i < end * lookup.columns; i++) {
        call->outputs[0][i] = neutral;
    }
    for (int64_t i = 0; i < lookup.indices; i++) {
        int64_t row = (int64_t)call->inputs[1][i];
        if (row < mine.first || row >= end) {
            continue;
        }
        float *y = call->outputs[0] + row * lookup.columns;
        const float *x = call->inputs[0] + i * lookup.columns;
#pragma omp simd
        for (int64_t column = 0; column < lookup.columns; column++) {
            float larger = x[column] > y[column] ? x[column] : y[column];
            y[column] = lookup.fold == DPT_SUM ? y[column] + x[column] : larger;
        }
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    dpt_lookup lookup = call->node->lookup;
    int threads = dpt_cpu_threads(call, lookup.indices * lookup.columns);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; thread++) {
        if (call->node->op == DPT_GATHER) {
            gather(call, dpt_share(lookup.indices, thread, threads));
        } else {
            scatter(call, dpt_share(lookup.rows, thread, threads));
        }
    }
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_lookup = {.run = run};
