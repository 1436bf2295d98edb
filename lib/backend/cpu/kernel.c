/* Which kernel runs a node. The choice rests on shapes and data, never on timing, so that runs
 * repeat.
 *
 * With AVX2 but no AVX-512, products are dpt's own; elsewhere they are oneDNN's or the plain one.
 * On every processor, a factor with enough zeros takes the product that skips them.
 *
 * A convolution takes the first method that fits. 1 x 1 with a stride of 1 is already a product in
 * the graph. 3 x 3 with a stride of 1 uses Winograd's method, where that halves the
 * multiplications. With dpt's own products, a wide layer goes tap by tap. 1 x 1 with a stride, or
 * one with no more output positions than filters, is a product on the unfolded image. The rest, and
 * any in groups, go to oneDNN. Without oneDNN they are unfolded too, which takes a copy of the
 * image for each tap. */
#include "config.h"

#include "backend/cpu/kernel.h"

#include "backend/cpu/products.h"

#include <string.h>

static dpt_error *run_copy(const dpt_cpu_call *call)
{
    int64_t count = dpt_count_of(call->graph, call->node->outputs[0]);
    if (call->outputs[0] != call->inputs[0]) {
        memcpy(call->outputs[0], call->inputs[0], (size_t)count * sizeof(float));
    }
    return NULL;
}

static const dpt_cpu_kernel copy = {.run = run_copy};

static const dpt_cpu_kernel *const plain_kernels[DPT_OPERATOR_COUNT] = {
    [DPT_MAP] = &dpt_cpu_map,
    [DPT_MATMUL] = &dpt_cpu_matmul,
    [DPT_SLICE] = &dpt_cpu_lines,
    [DPT_JOIN] = &dpt_cpu_lines,
    [DPT_TRANSPOSE] = &dpt_cpu_lines,
    [DPT_MIX] = &dpt_cpu_lines,
    [DPT_CONVOLUTION] = &dpt_cpu_convolution,
    [DPT_MAX_POOL] = &dpt_cpu_max_pool,
    [DPT_GATHER] = &dpt_cpu_lookup,
    [DPT_SORT] = &dpt_cpu_sort,
    [DPT_SCATTER] = &dpt_cpu_lookup,
    [DPT_CONTRACT] = &dpt_cpu_contract,
    [DPT_ATTENTION] = &dpt_cpu_attention,
    [DPT_STATISTICS] = &dpt_cpu_statistics,
    [DPT_UNIFORM] = &dpt_cpu_uniform,
    [DPT_ALLREDUCE] = &dpt_cpu_allreduce,
    [DPT_ADD_SHARES] = &dpt_cpu_add_shares,
    [DPT_REDUCE_SCATTER] = &dpt_cpu_slices,
    [DPT_ALLGATHER] = &dpt_cpu_slices,
    [DPT_UPDATE] = &dpt_cpu_update,
    [DPT_TRANSFER] = &copy,
};

#ifdef HAVE_ONEDNN
/* Unfolding copies a row for each position, and oneDNN's convolution one as long for each filter,
 * to rearrange the weights. */
static bool is_better_unfolded(const dpt_stencil *s)
{
    int64_t positions = s->samples * dpt_volume(s->output);
    return s->groups == 1 ? dpt_volume(s->size) == 1 || positions <= s->filters : positions == 0;
}
#endif

bool dpt_prefers_own_products(void)
{
#ifdef HAVE_ONEDNN
    if (dpt_onednn_uses_avx512()) {
        return false;
    }
#endif
    return dpt_dense_multiplier() != NULL;
}

const dpt_cpu_kernel *dpt_library_product(void)
{
#ifdef HAVE_ONEDNN
    return &dpt_onednn_matmul;
#else
    return &dpt_cpu_matmul;
#endif
}

static const dpt_cpu_kernel *fastest_kernel(const dpt_cpu_call *call)
{
    const dpt_node *node = call->node;
    const dpt_matmul *m = &node->matmul;
    if (node->op == DPT_MATMUL && m->batches && m->rows && m->columns && m->depth) {
        return dpt_suits_own_product(m) ? &dpt_cpu_product : dpt_library_product();
    }
    /* Winograd's method needs fp32, and then saves more than bf16 does in vector units. */
    if (node->op == DPT_CONVOLUTION && call->bf16 != DPT_BF16_MATRICES &&
        dpt_suits_winograd(&node->stencil)) {
        return &dpt_cpu_winograd;
    }
    if (node->op == DPT_CONVOLUTION && dpt_prefers_own_products() &&
        dpt_suits_taps(&node->stencil, call->team->threads)) {
        return &dpt_cpu_tap_convolution;
    }
#ifdef HAVE_ONEDNN
    if (node->op == DPT_CONVOLUTION && !is_better_unfolded(&node->stencil)) {
        return &dpt_onednn_convolution;
    }
#endif
    return plain_kernels[node->op];
}

dpt_error *dpt_cpu_prepare(dpt_cpu_call *call)
{
    call->kernel = call->plain ? plain_kernels[call->node->op] : fastest_kernel(call);
    return call->kernel->prepare ? call->kernel->prepare(call) : NULL;
}

dpt_error *dpt_cpu_prepare_inner(const dpt_cpu_call *outer, const dpt_node *node,
                                 dpt_cpu_call *inner)
{
    *inner = (dpt_cpu_call){.graph = outer->graph,
                            .node = node,
                            .team = outer->team,
                            .plain = outer->plain,
                            .bf16 = outer->bf16};
    return dpt_cpu_prepare(inner);
}

void dpt_cpu_share_out(const dpt_cpu_call *call, int threads, int64_t count, dpt_cpu_work *work)
{
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int thread = 0; thread < threads; thread++) {
        dpt_range own = dpt_share(count, thread, threads);
        work(call, (dpt_cpu_share){own.first, own.first + own.count, thread});
    }
}
