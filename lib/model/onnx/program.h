/* A stored graph with its names resolved, and the walk that lowers it. The pool that links a
 * program owns it, and must keep the file's messages, into which it points. */
#ifndef DPT_MODEL_ONNX_PROGRAM_H
#define DPT_MODEL_ONNX_PROGRAM_H

#include "model/onnx/onnx.h"
#include "model/onnx/terms.h"

/* What a graph's outputs serve as. */
enum { ONNX_OUTPUT, ONNX_EMBEDDING, ONNX_LOSS, ONNX_ENDS };
enum { ONNX_NONE = -1 };

typedef struct onnx_tensor {
    const Onnx__Tensor *initializer; /* or NULL */
    const Onnx__Value *input;        /* or NULL */
    bool is_weight, is_statistic, is_frozen;
    unsigned needed_by; /* a bit for each end */
    onnx_growth growth;
} onnx_tensor;

typedef struct onnx_step {
    const Onnx__Node *node;
    const onnx_operator *rule; /* NULL where nothing needs the node */
    int *inputs, *outputs;     /* tensors, or ONNX_NONE where the node leaves one out */
} onnx_step;

typedef struct onnx_program {
    const Onnx__Model *file;
    size_t size; /* of its stored form */
    json_t *roles;
    dpt_names names; /* of the tensors: the initializers in their order, and then the others */
    onnx_tensor *tensors;
    onnx_step *steps;
    int step_count;
    int ends[ONNX_ENDS];

    int inputs[DPT_MOST_INPUTS];
    dpt_shape input_shapes[DPT_MOST_INPUTS]; /* of a sample */
    bool is_fitted;                          /* so that each growth is known */
} onnx_program;

static inline bool onnx_is_standard(const char *domain)
{
    return !*domain || strcmp(domain, "ai.onnx") == 0;
}

DPT_CHECKED dpt_error *onnx_link(dpt_pool *pool, const Onnx__Model *file, onnx_program *program);
/* Marks what a tensor is made from as needed by an end. */
void onnx_need(onnx_program *program, int tensor, int end);
/* Gives each needed node its rule, or names all those that have none. */
DPT_CHECKED dpt_error *onnx_find_rules(onnx_program *program);

/* One lowering. The caller gives the terms of the graph's inputs, and the walk finds the rest. */
typedef struct onnx_walk {
    dpt_pool *pool;
    dpt_graph *g;
    dpt_value keys;
    dpt_norm_source norm;
    int64_t rows;
    onnx_term *terms;  /* for each tensor */
    unsigned *crossed; /* for each step, as in a call */
    bool misfit;       /* the failure is one of shapes */
} onnx_walk;

/* Makes room for the terms. */
DPT_CHECKED dpt_error *onnx_walk_open(const onnx_program *program, onnx_walk *walk);
/* Also lays the ends out in their plain order. */
DPT_CHECKED dpt_error *onnx_lower(const onnx_program *program, onnx_walk *walk);

/* Gives each tensor its growth. It fails on a graph whose samples affect each other. */
DPT_CHECKED dpt_error *onnx_find_samples(onnx_program *program, const onnx_walk *two,
                                         const onnx_walk *three);

/* Lowers the graph for a model's inputs, each of which has its samples along the first axis. */
DPT_CHECKED dpt_error *onnx_lower_batch(const dpt_onnx *model, const dpt_value *inputs,
                                        onnx_walk *walk);

#endif
