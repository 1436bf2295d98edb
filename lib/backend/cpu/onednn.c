/* Products through oneDNN 2.6 and 3.x. Transposes are strides, so weights keep PyTorch's layout. */
#include "backend/cpu/kernel.h"
#include "base/text.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#define TRY_DNNL(call) DPT_TRY(check((call), #call))

enum { A, B, BIAS, RESULT, MATRICES };

/* In version 2 a descriptor is a struct; in version 3 it is a handle. */
#if DNNL_VERSION_MAJOR >= 3
#define DESCRIPTOR(matrix) (matrix)
#else
#define DESCRIPTOR(matrix) (&(matrix))
#endif

struct product {
    dnnl_memory_desc_t matrices[MATRICES];
    dnnl_post_ops_t epilogue;
    dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_exec_arg_t arguments[MATRICES];
    int argument_count;
};

/* One engine for the whole process, as oneDNN caches its generated code by engine. */
static dnnl_engine_t engine;

static dpt_error *check(dnnl_status_t status, const char *call)
{
    return status == dnnl_success ? NULL
                                  : dpt_fail("oneDNN: %s in %s", dnnl_status2str(status), call);
}

dpt_phrase dpt_onednn_version(void)
{
    const dnnl_version_t *version = dnnl_version();
    return dpt_phrase_of("oneDNN %d.%d.%d", version->major, version->minor, version->patch);
}

static void release(void *resource)
{
    struct product *product = resource;
    for (int i = 0; i < product->argument_count; i++) {
        dnnl_memory_destroy(product->arguments[i].memory);
    }
    dnnl_stream_destroy(product->stream);
    dnnl_primitive_destroy(product->primitive);
    dnnl_primitive_desc_destroy(product->description);
    dnnl_primitive_attr_destroy(product->attributes);
    dnnl_post_ops_destroy(product->epilogue);
#if DNNL_VERSION_MAJOR >= 3
    for (int i = 0; i < MATRICES; i++) {
        dnnl_memory_desc_destroy(product->matrices[i]);
    }
#endif
}

static dpt_error *add_matrix(struct product *product, int matrix, int64_t rows, int64_t columns,
                             bool transposed)
{
    static const int roles[MATRICES] = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS,
                                        DNNL_ARG_DST};
    dnnl_dims_t sizes = {rows, columns};
    dnnl_format_tag_t order = transposed ? dnnl_ba : dnnl_ab;
#if DNNL_VERSION_MAJOR >= 3
    TRY_DNNL(
        dnnl_memory_desc_create_with_tag(&product->matrices[matrix], 2, sizes, dnnl_f32, order));
#else
    TRY_DNNL(dnnl_memory_desc_init_by_tag(&product->matrices[matrix], 2, sizes, dnnl_f32, order));
#endif
    dnnl_exec_arg_t *argument = &product->arguments[product->argument_count];
    argument->arg = roles[matrix];
    TRY_DNNL(dnnl_memory_create(&argument->memory, DESCRIPTOR(product->matrices[matrix]), engine,
                                DNNL_MEMORY_NONE));
    product->argument_count++;
    return NULL;
}

static dpt_error *describe(struct product *product, bool has_bias, bool relu)
{
    dnnl_memory_desc_t *matrices = product->matrices;
    TRY_DNNL(dnnl_post_ops_create(&product->epilogue));
    if (relu) {
#if DNNL_VERSION_MAJOR >= 3
        TRY_DNNL(dnnl_post_ops_append_eltwise(product->epilogue, dnnl_eltwise_relu, 0, 0));
#else
        TRY_DNNL(dnnl_post_ops_append_eltwise(product->epilogue, 1, dnnl_eltwise_relu, 0, 0));
#endif
    }
    TRY_DNNL(dnnl_primitive_attr_create(&product->attributes));
    TRY_DNNL(dnnl_primitive_attr_set_post_ops(product->attributes, product->epilogue));
#if DNNL_VERSION_MAJOR >= 3
    TRY_DNNL(dnnl_matmul_primitive_desc_create(&product->description, engine, matrices[A],
                                               matrices[B], has_bias ? matrices[BIAS] : NULL,
                                               matrices[RESULT], product->attributes));
#else
    dnnl_matmul_desc_t operation;
    TRY_DNNL(dnnl_matmul_desc_init(&operation, &matrices[A], &matrices[B],
                                   has_bias ? &matrices[BIAS] : NULL, &matrices[RESULT]));
    TRY_DNNL(dnnl_primitive_desc_create(&product->description, &operation, product->attributes,
                                        engine, NULL));
#endif
    return NULL;
}

static dpt_error *prepare(dpt_cpu_call *call)
{
    const dpt_matmul *matmul = &call->node->matmul;
    bool has_bias = call->node->input_count > BIAS;
    if (!engine) {
        TRY_DNNL(dnnl_engine_create(&engine, dnnl_cpu, 0));
    }
    struct product *product;
    DPT_TRY(DPT_NEW(call->graph->pool, product, 1));
    DPT_TRY(dpt_pool_defer(call->graph->pool, release, product));
    call->state = product;
    DPT_TRY(add_matrix(product, A, matmul->rows, matmul->depth, matmul->transpose_a));
    DPT_TRY(add_matrix(product, B, matmul->depth, matmul->columns, matmul->transpose_b));
    if (has_bias) {
        DPT_TRY(add_matrix(product, BIAS, 1, matmul->columns, false));
    }
    DPT_TRY(add_matrix(product, RESULT, matmul->rows, matmul->columns, false));
    DPT_TRY(describe(product, has_bias, matmul->relu));
    TRY_DNNL(dnnl_primitive_create(&product->primitive, product->description));
    TRY_DNNL(dnnl_stream_create(&product->stream, engine, dnnl_stream_default_flags));
    return NULL;
}

static dpt_error *run(const dpt_cpu_call *call)
{
    const struct product *product = call->state;
    for (int i = 0; i < product->argument_count; i++) {
        float *data = i < call->node->input_count ? call->inputs[i] : call->outputs[0];
        TRY_DNNL(dnnl_memory_set_data_handle(product->arguments[i].memory, data));
    }
    TRY_DNNL(dnnl_primitive_execute(product->primitive, product->stream, product->argument_count,
                                    product->arguments));
    TRY_DNNL(dnnl_stream_wait(product->stream));
    return NULL;
}

const dpt_cpu_kernel dpt_onednn_matmul = {prepare, run};
