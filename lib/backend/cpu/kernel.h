/* What the CPU backend and its kernels know of each other. */
#ifndef DPT_BACKEND_CPU_KERNEL_H
#define DPT_BACKEND_CPU_KERNEL_H

#include "backend/backend.h"

/* The instructions that a processor has for products in bf16. */
typedef enum dpt_bf16_support { DPT_NO_BF16, DPT_BF16_VECTORS, DPT_BF16_MATRICES } dpt_bf16_support;

typedef struct dpt_cpu_kernel dpt_cpu_kernel;

/* A node with its kernel, and its operands' addresses, which are set before each run. */
typedef struct dpt_cpu_call {
    const dpt_graph *graph;
    const dpt_node *node;
    const dpt_team *team;
    const dpt_cpu_kernel *kernel;
    float *inputs[DPT_MOST_OPERANDS], *outputs[DPT_MOST_OUTPUTS];
    bool plain;            /* so that only the simplest kernels are to be used */
    dpt_bf16_support bf16; /* that products may use */
    int64_t scratch_count; /* floats that the kernel asks for while it is prepared */
    float *scratch;        /* all kernels share it */
    void *state;           /* the kernel's own */
} dpt_cpu_call;

typedef struct dpt_cpu_meeting {
    const dpt_team *team; /* with all of the rank's threads */
    const dpt_cpu_call **calls;
    int count;
    dpt_addend *addends; /* room for as many */
} dpt_cpu_meeting;

struct dpt_cpu_kernel {
    /* May be NULL. What it makes belongs to the graph's pool. */
    dpt_error *(*prepare)(dpt_cpu_call *call);
    dpt_error *(*run)(const dpt_cpu_call *call);
    /* Of a node that involves other shares or ranks; `run` may then be NULL. It follows that, once
     * for the calls of all shares, and on the main thread. */
    void (*meet)(const dpt_cpu_meeting *meeting);
};

/* Chooses the kernel for the call's node, and prepares it. */
DPT_CHECKED dpt_error *dpt_cpu_prepare(dpt_cpu_call *call);
/* The same for a node that the kernel of `outer` runs as a part of its own work. */
DPT_CHECKED dpt_error *dpt_cpu_prepare_inner(const dpt_cpu_call *outer, const dpt_node *node,
                                             dpt_cpu_call *inner);

extern const dpt_cpu_kernel dpt_cpu_map, dpt_cpu_matmul, dpt_cpu_lines, dpt_cpu_convolution,
    dpt_cpu_max_pool, dpt_cpu_lookup, dpt_cpu_sort, dpt_cpu_contract, dpt_cpu_attention,
    dpt_cpu_statistics, dpt_cpu_uniform, dpt_cpu_update, dpt_cpu_allreduce, dpt_cpu_add_shares,
    dpt_cpu_slices, dpt_cpu_winograd, dpt_cpu_tap_convolution, dpt_cpu_product;
/* Whether the last three can do a node, and may gain by it. */
bool dpt_suits_winograd(const dpt_stencil *s);
bool dpt_suits_taps(const dpt_stencil *s, int threads);
bool dpt_suits_own_product(const dpt_matmul *m);

/* Whether dpt's dense product beats the library's, which is oneDNN's or else the plain one. */
bool dpt_prefers_own_products(void);
const dpt_cpu_kernel *dpt_library_product(void);

/* A packed sample's first rows. */
typedef struct dpt_sample_start {
    int64_t token, pair;
} dpt_sample_start;

/* For attention and contractions. The first makes the call's state, where the second lists the
 * start of each sample and the end of the last. */
DPT_CHECKED dpt_error *dpt_cpu_prepare_starts(dpt_cpu_call *call);
const dpt_sample_start *dpt_cpu_find_starts(const dpt_cpu_call *call);

/* These exist only in a build with oneDNN, which needs at least one element in each operand. */
extern const dpt_cpu_kernel dpt_onednn_matmul, dpt_onednn_convolution;
dpt_phrase dpt_onednn_version(void);
bool dpt_onednn_uses_avx512(void);
dpt_bf16_support dpt_onednn_bf16_support(void);

/* Bytes between the buffers that two threads sweep again and again. Without them, the processor
 * prefetches past the end of one into the other, and takes its lines from that thread. */
enum { DPT_THREAD_GAP = 4096 };

/* How many threads are worth waking for about this many simple operations. */
static inline int dpt_cpu_threads(const dpt_cpu_call *call, int64_t operations)
{
    return (int)dpt_max(1, dpt_min(call->team->threads, operations / 16384));
}

/* One thread's part of a loop, as dpt_share cuts it. */
typedef struct dpt_cpu_share {
    int64_t first, end;
    int thread;
} dpt_cpu_share;

typedef void dpt_cpu_work(const dpt_cpu_call *call, dpt_cpu_share share);
void dpt_cpu_share_out(const dpt_cpu_call *call, int threads, int64_t count, dpt_cpu_work *work);

#endif
