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

dpt_error *dpt_dnnl_engine(dnnl_engine_t *engine)
{
    static dnnl_engine_t only;
    if (!only) {
        DPT_TRY_DNNL(dnnl_engine_create(&only, dnnl_cpu, 0));
    }
    *engine = only;
    return NULL;
}

#if DNNL_VERSION_MAJOR >= 3
static void release_layout(void *layout)
{
    dnnl_memory_desc_destroy(layout);
}
#endif

dpt_error *dpt_dnnl_layout_new(dpt_pool *pool, dpt_shape shape, dnnl_format_tag_t order,
                               dpt_dnnl_layout *layout)
{
    dnnl_dims_t sizes = {0};
    for (int axis = 0; axis < shape.axes; axis++) {
        sizes[axis] = shape.size[axis];
    }
#if DNNL_VERSION_MAJOR >= 3
    dnnl_memory_desc_t made;
    DPT_TRY_DNNL(dnnl_memory_desc_create_with_tag(&made, shape.axes, sizes, dnnl_f32, order));
    DPT_TRY(dpt_pool_defer(pool, release_layout, made));
#else
    dnnl_memory_desc_t *made;
    DPT_TRY(DPT_NEW(pool, made, 1));
    DPT_TRY_DNNL(dnnl_memory_desc_init_by_tag(made, shape.axes, sizes, dnnl_f32, order));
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

static void release_step(void *resource)
{
    dpt_dnnl_step *step = resource;
    for (int i = 0; i < step->count; i++) {
        dnnl_memory_destroy(step->arguments[i].memory);
    }
    dnnl_stream_destroy(step->stream);
    dnnl_primitive_destroy(step->primitive);
}

dpt_error *dpt_dnnl_step_new(dpt_pool *pool, dnnl_primitive_desc_t description,
                             dpt_dnnl_step **step)
{
    dnnl_engine_t engine;
    DPT_TRY(dpt_dnnl_keep(pool, description));
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY(DPT_NEW(pool, *step, 1));
    DPT_TRY(dpt_pool_defer(pool, release_step, *step));
    DPT_TRY_DNNL(dnnl_primitive_create(&(*step)->primitive, description));
    DPT_TRY_DNNL(dnnl_stream_create(&(*step)->stream, engine, dnnl_stream_default_flags));
    return NULL;
}

dpt_error *dpt_dnnl_step_add(dpt_dnnl_step *step, int role, dpt_dnnl_layout layout)
{
    dnnl_engine_t engine;
    dnnl_exec_arg_t *argument = &step->arguments[step->count];
    argument->arg = role;
    DPT_TRY(dpt_dnnl_engine(&engine));
    DPT_TRY_DNNL(dnnl_memory_create(&argument->memory, layout, engine, DNNL_MEMORY_NONE));
    step->count++;
    return NULL;
}

dpt_error *dpt_dnnl_step_run(const dpt_dnnl_step *step, float *const *data)
{
    for (int i = 0; i < step->count; i++) {
        DPT_TRY_DNNL(dnnl_memory_set_data_handle(step->arguments[i].memory, data[i]));
    }
    DPT_TRY_DNNL(
        dnnl_primitive_execute(step->primitive, step->stream, step->count, step->arguments));
    DPT_TRY_DNNL(dnnl_stream_wait(step->stream));
    return NULL;
}
