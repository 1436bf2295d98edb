/* Shares a product out among the threads, by the method that suits its factors in this run: one
 * that skips zeros, dpt's dense one, or else the library's. */
#include "config.h"

#include "backend/cpu/kernel.h"
#include "backend/cpu/products.h"
#include "backend/formulas.h"

#include <string.h>

struct product {
    dpt_cpu_call library; /* without a kernel where dpt's dense product is faster */
    dpt_multiplier *multiply;
    int threads;
    int64_t parts; /* of each batch */
};

/* oneDNN's AVX-512 is beaten only by far fewer operations, and a product that is not too small. */
static const double limit_for_library = 0.2;
enum { LEAST_FOR_LIBRARY = 64 };

bool dpt_suits_own_product(const dpt_matmul *m)
{
    int64_t least = dpt_min(m->rows, dpt_min(m->columns, m->depth));
    if (least == 1) { /* each value serves once, so copying it does not pay */
        return false;
    }
    return dpt_prefers_own_products() || (m->batches == 1 && least >= LEAST_FOR_LIBRARY);
}

static dpt_factors factors_of(const dpt_cpu_call *call, int64_t batch)
{
    const dpt_matmul *m = &call->node->matmul;
    dpt_strides a = dpt_strides_of(m, 0);
    dpt_strides b = dpt_strides_of(m, 1);
    dpt_strides y = dpt_strides_of(m, 2);
    dpt_factors f = {.y = {call->outputs[0] + batch * y.batch, m->rows, m->columns, y.row, 1},
                     .a = {call->inputs[0] + batch * a.batch, m->rows, m->depth,
                           m->transpose_a ? 1 : a.row, m->transpose_a ? a.row : 1},
                     .b = {call->inputs[1] + batch * b.batch, m->depth, m->columns,
                           m->transpose_b ? 1 : b.row, m->transpose_b ? b.row : 1},
                     .relu = m->relu};
    f.addend = call->node->input_count > 2 ? dpt_matrix_like(f.y, call->inputs[2], 0) : f.addend;
    return f;
}

static void multiply_parts(const dpt_cpu_call *call, dpt_cpu_share share)
{
    const struct product *p = call->state;
    for (int64_t i = share.first; i < share.end; i++) {
        dpt_factors f = dpt_part_of_factors(factors_of(call, i / p->parts), i % p->parts, p->parts);
        if (f.y.rows && f.y.columns) {
            p->multiply(f, call->scratch + (ptrdiff_t)share.thread * DPT_PRODUCT_SCRATCH);
        }
    }
}

static dpt_error *run(const dpt_cpu_call *call)
{
    struct product *p = call->state;
    int64_t batches = call->node->matmul.batches;
    double limit = p->library.kernel ? limit_for_library : DPT_SPARSE_LIMIT;
    p->multiply = batches == 1 ? dpt_sparse_multiplier(factors_of(call, 0), limit) : NULL;
    if (!p->multiply && p->library.kernel) {
        memcpy(p->library.inputs, call->inputs, sizeof call->inputs);
        p->library.outputs[0] = call->outputs[0];
        p->library.scratch = call->scratch;
        return p->library.kernel->run(&p->library);
    }
    p->multiply = p->multiply ? p->multiply : dpt_dense_multiplier();
    dpt_cpu_share_out(call, p->threads, batches * p->parts, multiply_parts);
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    const dpt_matmul *m = &call->node->matmul;
    struct product *p;
    DPT_TRY(DPT_NEW(call->graph->pool, p, 1));
    if (!dpt_prefers_own_products()) {
        p->library = *call;
        p->library.kernel = dpt_library_product();
        DPT_TRY(p->library.kernel->prepare ? p->library.kernel->prepare(&p->library) : NULL);
    }
    call->state = p;
    p->threads = dpt_cpu_threads(call, m->batches * m->rows * m->columns * (m->depth / 16 + 1));
    p->parts = dpt_divide_up(p->threads, m->batches);
    call->scratch_count =
        dpt_max(p->library.scratch_count, (int64_t)p->threads * DPT_PRODUCT_SCRATCH);
    return NULL;
}

const dpt_cpu_kernel dpt_cpu_product = {.prepare = prepare, .run = run};
