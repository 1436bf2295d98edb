/* What the kernels need around oneDNN 2.6 and 3.x. Pools own all that these functions make. */
#ifndef DPT_BACKEND_CPU_ONEDNN_H
#define DPT_BACKEND_CPU_ONEDNN_H

#include "backend/cpu/kernel.h"

#include <oneapi/dnnl/dnnl.h>

#define DPT_TRY_DNNL(call) DPT_TRY(dpt_dnnl_check((call), #call))
DPT_CHECKED dpt_error *dpt_dnnl_check(dnnl_status_t status, const char *call);

/* One for the whole process, as oneDNN caches its generated code by engine. */
DPT_CHECKED dpt_error *dpt_dnnl_engine(dnnl_engine_t *engine);
/* For every description. */
DPT_CHECKED dpt_error *dpt_dnnl_attributes(const_dnnl_primitive_attr_t *attributes);

/* In version 2 a descriptor is a struct; in version 3 it is a handle. */
#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t dpt_dnnl_layout;
#else
typedef const dnnl_memory_desc_t *dpt_dnnl_layout;
#endif

/* Of floats, or of bf16 if they are `rounded`. */
DPT_CHECKED dpt_error *dpt_dnnl_layout_new(dpt_pool *pool, dpt_shape shape, dnnl_format_tag_t order,
                                           bool rounded, dpt_dnnl_layout *layout);

/* Hands a description over to the pool. */
DPT_CHECKED dpt_error *dpt_dnnl_keep(dpt_pool *pool, dnnl_primitive_desc_t description);

enum { DPT_DNNL_MOST_OPERANDS = 4 };

/* One of a node's tensors, as it lies in the graph. */
typedef struct dpt_dnnl_operand {
    int role;  /* a DNNL_ARG_ */
    int input; /* of the node, or -1 for its output */
    dpt_dnnl_layout layout;
} dpt_dnnl_operand;

/* Makes a call of a description that the pool keeps. An operand that oneDNN wants in another
 * layout or type goes through the scratch memory. */
DPT_CHECKED dpt_error *dpt_dnnl_prepare(dpt_cpu_call *call, dnnl_primitive_desc_t description,
                                        const dpt_dnnl_operand *operands, int count);
DPT_CHECKED dpt_error *dpt_dnnl_run(const dpt_cpu_call *call);

#endif
