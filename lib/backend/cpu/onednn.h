/* What the kernels need around oneDNN 2.6 and 3.x. Pools own all that these functions make. */
#ifndef DPT_BACKEND_CPU_ONEDNN_H
#define DPT_BACKEND_CPU_ONEDNN_H

#include "backend/cpu/kernel.h"

#include <oneapi/dnnl/dnnl.h>

#define DPT_TRY_DNNL(call) DPT_TRY(dpt_dnnl_check((call), #call))
DPT_CHECKED dpt_error *dpt_dnnl_check(dnnl_status_t status, const char *call);

/* One for the whole process, as oneDNN caches its generated code by engine. */
DPT_CHECKED dpt_error *dpt_dnnl_engine(dnnl_engine_t *engine);

/* In version 2 a descriptor is a struct; in version 3 it is a handle. */
#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t dpt_dnnl_layout;
#else
typedef const dnnl_memory_desc_t *dpt_dnnl_layout;
#endif

DPT_CHECKED dpt_error *dpt_dnnl_layout_new(dpt_pool *pool, dpt_shape shape, dnnl_format_tag_t order,
                                           dpt_dnnl_layout *layout);

DPT_CHECKED dpt_error *dpt_dnnl_keep(dpt_pool *pool, dnnl_primitive_desc_t description);

/* A primitive with its arguments. */
typedef struct dpt_dnnl_step {
    dnnl_primitive_t primitive;
    dnnl_stream_t stream;
    dnnl_exec_arg_t arguments[4];
    int count;
} dpt_dnnl_step;

/* Takes over the description. */
DPT_CHECKED dpt_error *dpt_dnnl_step_new(dpt_pool *pool, dnnl_primitive_desc_t description,
                                         dpt_dnnl_step **step);
DPT_CHECKED dpt_error *dpt_dnnl_step_add(dpt_dnnl_step *step, int role, dpt_dnnl_layout layout);
/* `data` has an array for each argument, in the order in which they were added. */
DPT_CHECKED dpt_error *dpt_dnnl_step_run(const dpt_dnnl_step *step, float *const *data);

#endif
