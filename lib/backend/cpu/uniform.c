/* Uniform draws. Each row has its own key, so threads and ranks do not change them. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "base/random.h"
#include "base/vector.h"

#include <string.h>

DPT_VECTORISED static void draw(float *y, uint64_t key, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        y[i] = dpt_random_quick(key, (uint32_t)i);
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    int64_t rows = dpt_shape_of(call->graph, call->node->inputs[0]).size[0];
    int64_t count = dpt_count_of(call->graph, call->node->outputs[0]);
#pragma omp parallel for num_threads(dpt_cpu_threads(call, 4 * count))
    for (int64_t row = 0; row < rows; row++) {
        uint64_t key;
        memcpy(&key, call->inputs[0] + 2 * row, sizeof key);
        draw(call->outputs[0] + row * (count / rows), dpt_random(key, (uint64_t)call->node->stream),
             count / rows);
    }
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_uniform = {.run = run};
