/* What runs planned graphs: memory, kernels and collectives behind one table.
 *
 * Offsets and counts are in floats. The pool that opened a backend owns its arenas. */
#ifndef DPT_BACKEND_BACKEND_H
#define DPT_BACKEND_BACKEND_H

#include "backend/team.h"
#include "graph/graph.h"

typedef struct dpt_backend dpt_backend;
/* A graph made ready to run; each backend has its own kind. */
typedef struct dpt_program dpt_program;

struct dpt_backend {
    const char *device;  /* for people: "cpu" */
    const char *kernels; /* for people: what does the products */

    /* Makes a zeroed arena for the weights, the gradients or the optimizer's state. */
    dpt_error *(*reserve)(dpt_backend *backend, dpt_space space, int64_t count);
    dpt_error *(*write)(dpt_backend *backend, dpt_space space, dpt_range range, const void *from);
    dpt_error *(*read)(dpt_backend *backend, dpt_space space, dpt_range range, void *to);

    /* The graph is planned, and its pool comes to own the program. */
    dpt_error *(*prepare)(dpt_backend *backend, const dpt_graph *graph, dpt_program **program);
    /* Allocates nothing. The ports that the graph writes are complete when it returns. */
    dpt_error *(*run)(dpt_backend *backend, dpt_program *program, float *const *ports);
};

/* `device` is auto, cpu or cuda. */
DPT_CHECKED dpt_error *dpt_backend_open(dpt_pool *pool, const dpt_team *team, const char *device,
                                        dpt_backend **backend);

#endif
