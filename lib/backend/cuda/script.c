#include "backend/cuda/script.h"

#include <string.h>

struct dpt_command {
    dpt_gpu *gpu;
    bool own;
    dpt_gpu_action *action;
    char *arguments;
    cudaGraphExec_t graph; /* of the stretch that starts here */
};

dpt_error *dpt_script_add(dpt_script *script, dpt_gpu *gpu, bool own, dpt_gpu_action *action,
                          const void *arguments, size_t size)
{
    struct dpt_command command = {.gpu = gpu, .own = own, .action = action};
    if (size) {
        DPT_TRY(DPT_NEW(script->pool, command.arguments, size));
        memcpy(command.arguments, arguments, size);
    }
    DPT_TRY(DPT_RESERVE(script->pool, script->commands, script->count + 1));
    script->commands[script->count++] = command;
    return NULL;
}

static dpt_error *issue(const struct dpt_command *commands, int count)
{
    for (const struct dpt_command *command = commands; command < commands + count; command++) {
        DPT_TRY(command->action(command->gpu, command->arguments));
    }
    return NULL;
}

static void destroy_graph(void *graph)
{
    cudaGraphExecDestroy(graph);
}

static dpt_error *capture(dpt_pool *pool, struct dpt_command *commands, int count)
{
    const dpt_gpu *gpu = commands->gpu;
    /* Only this thread is held to the rules of capturing; NCCL has threads of its own. */
    DPT_TRY(dpt_gpu_check(gpu,
                          cudaStreamBeginCapture(gpu->compute, cudaStreamCaptureModeThreadLocal),
                          "capture a graph"));
    dpt_error *error = issue(commands, count);
    cudaGraph_t graph = NULL;
    cudaError_t status = cudaStreamEndCapture(gpu->compute, &graph);
    if (!error && status == cudaSuccess) {
        status = cudaGraphInstantiateWithFlags(&commands->graph, graph, 0);
    }
    if (graph) {
        cudaGraphDestroy(graph);
    }
    DPT_TRY(error ? error : dpt_gpu_check(gpu, status, "capture a graph"));
    return dpt_pool_defer(pool, destroy_graph, commands->graph);
}

static int stretch_at(const dpt_script *script, int first)
{
    const struct dpt_command *commands = script->commands;
    int end = first + 1;
    while (end < script->count && commands[first].own && commands[end].own &&
           commands[end].gpu == commands[first].gpu) {
        end++;
    }
    return end - first;
}

/* The first run also lets the libraries load and allocate what they must. Capturing forbids it. */
dpt_error *dpt_script_run(dpt_script *script)
{
    script->runs++;
    for (int first = 0, count = 0; first < script->count; first += count) {
        struct dpt_command *command = &script->commands[first];
        const dpt_gpu *gpu = command->gpu;
        count = stretch_at(script, first);
        DPT_TRY(dpt_gpu_select(gpu));
        if (script->runs == 2 && count > 1) {
            DPT_TRY(capture(script->pool, command, count));
        }
        DPT_TRY(command->graph ? dpt_gpu_check(gpu, cudaGraphLaunch(command->graph, gpu->compute),
                                               "launch a graph")
                               : issue(command, count));
    }
    return NULL;
}
