/* All that fixes a model but its weights: the recipe, and what the training set decided. */
#ifndef DPT_TRAIN_SETUP_H
#define DPT_TRAIN_SETUP_H

#include "data/feed.h"
#include "graph/parameters.h"
#include "train/metrics.h"

/* The recipe's pool owns it all. */
typedef struct dpt_setup {
    dpt_recipe recipe;
    dpt_form x, y;
    float *class_weights; /* one for each output, or NULL */

    /* What dpt_setup_complete derives. */
    dpt_metrics metrics;
    dpt_parameters parameters;
    int64_t outputs, embedding_width; /* of one sample */
} dpt_setup;

/* Gives the forms their fields, and room for what fitting finds. `y` is NULL where the model
 * reconstructs its input. */
DPT_CHECKED dpt_error *dpt_setup_shape(dpt_setup *setup, const dpt_field *x, const dpt_field *y);

/* Builds the model once, to learn its tensors and sizes. */
DPT_CHECKED dpt_error *dpt_setup_complete(dpt_setup *setup);

static inline bool dpt_classifies(const dpt_setup *setup)
{
    return dpt_loss_of(&setup->recipe)->task == DPT_CLASSIFICATION;
}

#endif
