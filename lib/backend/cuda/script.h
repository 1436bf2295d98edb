/* A program as the list of what it queues on the GPUs, with every address worked out.
 *
 * From its second run on, each stretch of one stage's own work is one CUDA graph. Collectives stay
 * outside the graphs: NCCL needs all ranks or none to capture a call, and ranks differ in which
 * batch shapes they have seen. */
#ifndef DPT_BACKEND_CUDA_SCRIPT_H
#define DPT_BACKEND_CUDA_SCRIPT_H

#include "backend/cuda/gpu.h"

/* Queues work, without waiting for any. The GPU is the current device. */
typedef dpt_error *dpt_gpu_action(dpt_gpu *gpu, void *arguments);

/* Starts as {.pool}, which owns the commands and their CUDA graphs. */
typedef struct dpt_script {
    dpt_pool *pool;
    struct dpt_command *commands;
    int count;
    int64_t runs;
} dpt_script;

/* Keeps a copy of the arguments. An action that is `own` uses only its GPU's compute stream. */
DPT_CHECKED dpt_error *dpt_script_add(dpt_script *script, dpt_gpu *gpu, bool own,
                                      dpt_gpu_action *action, const void *arguments, size_t size);

DPT_CHECKED dpt_error *dpt_script_run(dpt_script *script);

#endif
