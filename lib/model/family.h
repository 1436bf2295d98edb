/* Model families. Each is a function that builds a graph, and a row in family.c. */
#ifndef DPT_MODEL_FAMILY_H
#define DPT_MODEL_FAMILY_H

#include "graph/operators.h"

typedef struct dpt_integers {
    int64_t *items;
    int count;
} dpt_integers;

/* The recipe's [model] section, as far as families need it. */
typedef struct dpt_architecture {
    dpt_integers widths;
    int64_t outputs;
    double dropout;
} dpt_architecture;

/* A model's ends. The first axis of each counts samples. */
typedef struct dpt_model {
    dpt_value x;
    dpt_value keys; /* for random draws while training, else 0 */
    dpt_value output, embedding;
} dpt_model;

typedef struct dpt_family {
    const char *name;
    bool reconstructs; /* so that its target is its input */
    void (*build)(dpt_graph *g, const dpt_architecture *architecture, dpt_model *model);
} dpt_family;

extern const dpt_family dpt_autoencoder, dpt_mlp;

/* NULL past the last. */
const dpt_family *dpt_family_at(int index);

#endif
