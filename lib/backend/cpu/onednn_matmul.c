/* Products through oneDNN. Transposes are strides, so weights keep PyTorch's layout. Only
 * grouped convolutions interleave their batches, and oneDNN takes those whole. */
#include "config.h"

#include "backend/cpu/onednn.h"
#include "base/vector.h"

/* In this order, so that less A each is its input of the node, or -1 for the output. */
enum { RESULT, A, B, BIAS, MATRICES };

static dpt_error *describe(const dpt_dnnl_layout *layouts, dnnl_primitive_desc_t *description)
{
    dnnl_engine_t engine;
    const_dnnl_primitive_attr_t attributes;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY(dpt_dnnl_attributes(&attributes));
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
    DPT_TRY(describe(wanted, &description));
    DPT_TRY(dpt_dnnl_keep(pool, description));
    return dpt_dnnl_prepare(call, description, operands, count);
}

DPT_VECTORISED static void rectify(const dpt_cpu_call *call, dpt_cpu_share share)
{
    float *y = call->outputs[0];
#pragma omp simd
    for (int64_t i = share.first; i < share.end; i++) {
        y[i] = y[i] < 0 ? 0 : y[i];
    }
}

/* oneDNN's own ReLU makes 0 of NaN, which would hide a bad input from the loss. */
static dpt_error *run(const dpt_cpu_call *call)
{
    DPT_TRY(dpt_dnnl_run(call));
    const dpt_matmul *m = &call->node->matmul;
    if (m->relu) {
        int64_t count = m->batches * m->rows * m->columns;
        dpt_cpu_share_out(call, dpt_cpu_threads(call, count), count, rectify);
    }
    return NULL;
}

const dpt_cpu_kernel dpt_onednn_matmul = {.prepare = prepare, .run = run};
