#include "backend/cpu/onednn.h"

#include "base/text.h"

#include <oneapi/dnnl/dnnl_debug.h>

dpt_error *dpt_dnnl_check(dnnl_status_t status, const char *call)
{
    return status == dnnl_success ? NULL
                                  : dpt_fail("oneDNN: %s in %s", dnnl_status2str(status), call);
}

dpt_phrase dpt_onednn_version(void)
{
    const dnnl_version_t *version = dnnl_version();
    return dpt_phrase_of("oneDNN %d.%d.%d", version->major, version->minor, version->patch);
}

static bool has(dnnl_cpu_isa_t instructions)
{
    return (dnnl_get_effective_cpu_isa() & instructions) == instructions;
}

dpt_bf16_support dpt_onednn_bf16_support(void)
{
    if (has(dnnl_cpu_isa_avx512_core_amx)) {
        return DPT_BF16_MATRICES;
    }
    return has(dnnl_cpu_isa_avx512_core_bf16) ? DPT_BF16_VECTORS : DPT_NO_BF16;
}

bool dpt_onednn_uses_avx512(void)
{
    return has(dnnl_cpu_isa_avx512_core);
}

dpt_error *dpt_dnnl_engine(dnnl_engine_t *engine)
{
    static dnnl_engine_t only;
    if (!only) {
        DPT_TRY_DNNL(dnnl_engine_create(&only, dnnl_cpu, 0));
    }
    *engine = only;
    return NULL;
}

/* oneDNN's own scratch memory belongs to the thread that made a primitive. */
dpt_error *dpt_dnnl_attributes(const_dnnl_primitive_attr_t *attributes)
{
    static dnnl_primitive_attr_t only;
    if (!only) {
        DPT_TRY_DNNL(dnnl_primitive_attr_create(&only));
        DPT_TRY_DNNL(dnnl_primitive_attr_set_scratchpad_mode(only, dnnl_scratchpad_mode_user));
    }
    *attributes = only;
    return NULL;
}

#if DNNL_VERSION_MAJOR >= 3
static void release_layout(void *layout)
{
    dnnl_memory_desc_destroy(layout);
}
#endif

dpt_error *dpt_dnnl_layout_new(dpt_pool *pool, dpt_shape shape, dnnl_format_tag_t order,
                               bool rounded, dpt_dnnl_layout *layout)
{
    dnnl_data_type_t type = rounded ? dnnl_bf16 : dnnl_f32;
    dnnl_dims_t sizes = {0};
    for (int axis = 0; axis < shape.axes; axis++) {
        sizes[axis] = shape.size[axis];
    }
#if DNNL_VERSION_MAJOR >= 3
    dnnl_memory_desc_t made;
    DPT_TRY_DNNL(dnnl_memory_desc_create_with_tag(&made, shape.axes, sizes, type, order));
    DPT_TRY(dpt_pool_defer(pool, release_layout, made));
#else
    dnnl_memory_desc_t *made;
    DPT_TRY(DPT_NEW(pool, made, 1));
    DPT_TRY_DNNL(dnnl_memory_desc_init_by_tag(made, shape.axes, sizes, type, order));
#endif
    *layout = made;
    return NULL;
}

static void release_description(void *description)
{
    dnnl_primitive_desc_destroy(description);
}

dpt_error *dpt_dnnl_keep(dpt_pool *pool, dnnl_primitive_desc_t description)
{
    return dpt_pool_defer(pool, release_description, description);
}

/* A primitive with its arguments. */
struct step {
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_exec_arg_t arguments[1 + DPT_DNNL_MOST_OPERANDS]; /* the first is its scratch memory */
    int count;
    int64_t scratch_offset;
};

struct operation {
    struct step step;
    struct step reorders[DPT_DNNL_MOST_OPERANDS]; /* without a primitive where none is needed */
    int64_t offsets[DPT_DNNL_MOST_OPERANDS];      /* in the scratch memory */
    int inputs[DPT_DNNL_MOST_OPERANDS];
};

static void release_step(void *resource)
{
    struct step *step = resource;
    for (int i = 0; i < step->count; i++) {
        dnnl_memory_destroy(step->arguments[i].memory);
    }
    dnnl_stream_destroy(step->stream);
    dnnl_primitive_destroy(step->primitive);
}

static dpt_error *add_argument(struct step *step, int role, dpt_dnnl_layout layout)
{
    dnnl_engine_t engine;
    dnnl_exec_arg_t *argument = &step->arguments[step->count];
    argument->arg = role;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY_DNNL(dnnl_memory_create(&argument->memory, layout, engine, DNNL_MEMORY_NONE));
    step->count++;
    return NULL;
}

/* Gives its offset in the call's scratch memory. */
static int64_t take_scratch(dpt_cpu_call *call, dpt_dnnl_layout layout)
{
    int64_t offset = call->scratch_count;
    call->scratch_count += (int64_t)(dpt_align(dnnl_memory_desc_get_size(layout)) / sizeof(float));
    return offset;
}

static dpt_error *open_step(dpt_cpu_call *call, dnnl_primitive_desc_t description,
                            struct step *step)
{
    dnnl_engine_t engine;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY(dpt_pool_defer(call->graph->pool, release_step, step));
    DPT_TRY_DNNL(dnnl_primitive_create(&step->primitive, description));
    DPT_TRY_DNNL(dnnl_stream_create(&step->stream, engine, dnnl_stream_default_flags));
    dpt_dnnl_layout scratch =
        dnnl_primitive_desc_query_md(description, dnnl_query_scratchpad_md, 0);
    step->scratch_offset = take_scratch(call, scratch);
    return add_argument(step, DNNL_ARG_SCRATCHPAD, scratch);
}

static dpt_error *run_step(const dpt_cpu_call *call, const struct step *step, float *const *data)
{
    for (int i = 0; i < step->count; i++) {
        DPT_TRY_DNNL(dnnl_memory_set_data_handle(
            step->arguments[i].memory, i ? data[i - 1] : call->scratch + step->scratch_offset));
    }
    DPT_TRY_DNNL(
        dnnl_primitive_execute(step->primitive, step->stream, step->count, step->arguments));
    DPT_TRY_DNNL(dnnl_stream_wait(step->stream));
    return NULL;
}

static dpt_error *open_reorder(dpt_cpu_call *call, dpt_dnnl_layout from, dpt_dnnl_layout to,
                               struct step *step)
{
    dnnl_engine_t engine;
    const_dnnl_primitive_attr_t attributes;
    dnnl_primitive_desc_t description;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY(dpt_dnnl_attributes(&attributes));
    DPT_TRY_DNNL(
        dnnl_reorder_primitive_desc_create(&description, from, engine, to, engine, attributes));
    DPT_TRY(dpt_dnnl_keep(call->graph->pool, description));
    DPT_TRY(open_step(call, description, step));
    DPT_TRY(add_argument(step, DNNL_ARG_FROM, from));
    return add_argument(step, DNNL_ARG_TO, to);
}

dpt_error *dpt_dnnl_prepare(dpt_cpu_call *call, dnnl_primitive_desc_t description,
                            const dpt_dnnl_operand *operands, int count)
{
    dpt_pool *pool = call->graph->pool;
    struct operation *operation;
    DPT_TRY(DPT_NEW(pool, operation, 1));
    call->state = operation;
    DPT_TRY(open_step(call, description, &operation->step));
    for (int i = 0; i < count; i++) {
        dpt_dnnl_layout ours = operands[i].layout;
        dpt_dnnl_layout theirs =
            dnnl_primitive_desc_query_md(description, dnnl_query_exec_arg_md, operands[i].role);
        DPT_TRY(add_argument(&operation->step, operands[i].role, theirs));
        operation->inputs[i] = operands[i].input;
        if (!dnnl_memory_desc_equal(ours, theirs)) {
            bool written = operands[i].input < 0;
            DPT_TRY(open_reorder(call, written ? theirs : ours, written ? ours : theirs,
                                 &operation->reorders[i]));
            operation->offsets[i] = take_scratch(call, theirs);
        }
    }
    return NULL;
}

dpt_error *dpt_dnnl_run(const dpt_cpu_call *call)
{
    const struct operation *operation = call->state;
    float *data[DPT_DNNL_MOST_OPERANDS] = {0};
    int written = 0;
    for (int i = 0; i < operation->step.count - 1; i++) {
        int input = operation->inputs[i];
        float *ours = input < 0 ? call->outputs[0] : call->inputs[input];
        const struct step *reorder = &operation->reorders[i];
        data[i] = reorder->primitive ? call->scratch + operation->offsets[i] : ours;
        written = input < 0 ? i : written;
        if (reorder->primitive && input >= 0) {
            DPT_TRY(run_step(call, reorder, (float *[DPT_DNNL_MOST_OPERANDS]){ours, data[i]}));
        }
    }
    DPT_TRY(run_step(call, &operation->step, data));
    const struct step *back = &operation->reorders[written];
    return back->primitive
               ? run_step(call, back,
                          (float *[DPT_DNNL_MOST_OPERANDS]){data[written], call->outputs[0]})
               : NULL;
}
