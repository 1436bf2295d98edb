/* Turns a planned graph into a script. */
#ifndef DPT_BACKEND_CUDA_TRANSLATE_H
#define DPT_BACKEND_CUDA_TRANSLATE_H

#include "backend/cuda/arenas.h"
#include "backend/cuda/ports.h"
#include "backend/cuda/script.h"

/* The graph's pool owns it. */
struct dpt_program {
    const dpt_graph *graph;
    dpt_gpu_ports ports[DPT_MOST_STAGES];
    dpt_script script;
    /* The script holds only while each room is at this address, and at least this large. */
    dpt_gpu_buffer rooms[DPT_MOST_STAGES];
};

/* Writes the script anew, for where the rooms are now. `arenas` has one for each such space. */
DPT_CHECKED dpt_error *dpt_cuda_translate(dpt_cuda *cuda, const dpt_gpu_arena *arenas,
                                          dpt_program *program);

#endif
