/* Products through oneDNN. Transposes are strides, so weights keep PyTorch's layout. Only
 * grouped convolutions interleave their batches, and oneDNN takes those whole. */
#include "backend/cpu/onednn.h"

/* In this order, so that less A each is its input of the node, or -1 for the output. */
enum { RESULT, A, B, BIAS, MATRICES };

static void release_attributes(void *attributes)
{
    dnnl_primitive_attr_destroy(attributes);
}

static void release_epilogue(void *epilogue)
{
    dnnl_post_ops_destroy(epilogue);
}

static dpt_error *new_attributes(dpt_pool *pool, bool relu, dnnl_primitive_attr_t *attributes)
{
    dnnl_post_ops_t epilogue;
    DPT_TRY_DNNL(dnnl_post_ops_create(&epilogue));
    DPT_TRY(dpt_pool_defer(pool, release_epilogue, epilogue));
    if (relu) {
#if DNNL_VERSION_MAJOR >= 3
        DPT_TRY_DNNL(dnnl_post_ops_append_eltwise(epilogue, dnnl_eltwise_relu, 0, 0));
#else
        DPT_TRY_DNNL(dnnl_post_ops_append_eltwise(epilogue, 1, dnnl_eltwise_relu, 0, 0));
#endif
    }
    DPT_TRY_DNNL(dnnl_primitive_attr_create(attributes));
    DPT_TRY(dpt_pool_defer(pool, release_attributes, *attributes));
    DPT_TRY_DNNL(dnnl_primitive_attr_set_post_ops(*attributes, epilogue));
    return NULL;
}

static dpt_error *describe(const dpt_dnnl_layout *layouts, bool relu,
                           dnnl_primitive_desc_t *description)
{
    DPT_SCOPED_POOL(scratch);
    dnnl_engine_t engine;
    dnnl_primitive_attr_t attributes;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY(new_attributes(scratch, relu, &attributes));
#if DNNL_VERSION_MAJOR >= 3
    DPT_TRY_DNNL(dnnl_matmul_primitive_desc_create(description, engine, layouts[A], layouts[B],
                                                   layouts[BIAS], layouts[RESULT], attributes));
#else
    dnnl_matmul_desc_t operation;
    DPT_TRY_DNNL(
        dnnl_matmul_desc_init(&operation, layouts[A], layouts[B], layouts[BIAS], layouts[RESULT]));
    DPT_TRY_DNNL(dnnl_primitive_desc_create(description, &operation, attributes, engine, NULL));
#endif
    return NULL;
}

/* Rounding takes a pass over both factors, so each element must then serve often enough. */
static bool is_worth_rounding(const dpt_matmul *m)
{
    return dpt_min(m->rows, m->columns) >= 32 && m->depth >= 16;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    static const dnnl_format_tag_t orders[2][2] = {{dnnl_ab, dnnl_ba}, {dnnl_abc, dnnl_acb}};
    dpt_pool *pool = call->graph->pool;
    const dpt_matmul *m = &call->node->matmul;
    const struct {
        int role;
        dpt_shape shape;
        bool transposed;
    } matrices[MATRICES] = {
        [RESULT] = {DNNL_ARG_DST, DPT_SHAPE(m->rows, m->columns), false},
        [A] = {DNNL_ARG_SRC, DPT_SHAPE(m->rows, m->depth), m->transpose_a},
        [B] = {DNNL_ARG_WEIGHTS, DPT_SHAPE(m->depth, m->columns), m->transpose_b},
        [BIAS] = {DNNL_ARG_BIAS, DPT_SHAPE(1, m->columns), false},
    };
    int count = call->node->input_count > 2 ? MATRICES : BIAS;
    bool batched = m->batches > 1;
    dpt_dnnl_operand operands[MATRICES];
    dpt_dnnl_layout wanted[MATRICES] = {0};
    for (int i = 0; i < count; i++) {
        dpt_shape shape = matrices[i].shape;
        shape = batched ? dpt_shape_prepend(m->batches, shape) : shape;
        dnnl_format_tag_t order = orders[batched][matrices[i].transposed];
        bool rounded = call->bf16 && is_worth_rounding(m) && (i == A || i == B);
        operands[i] = (dpt_dnnl_operand){.role = matrices[i].role, .input = i - A};
        DPT_TRY(dpt_dnnl_layout_new(pool, shape, order, false, &operands[i].layout));
        order = rounded && i == A ? orders[batched][0] : order; /* as it is copied anyway */
        DPT_TRY(dpt_dnnl_layout_new(pool, shape, order, rounded, &wanted[i]));
    }
    dnnl_primitive_desc_t description;
    DPT_TRY(describe(wanted, m->relu, &description));
    return dpt_dnnl_prepare(call, description, operands, count);
}

const dpt_cpu_kernel dpt_onednn_matmul = {prepare, dpt_dnnl_run};
