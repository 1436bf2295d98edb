/* The metric ari: how well an autoencoder's embedding separates the samples by their label. */
#ifndef DPT_TRAIN_SEPARATION_H
#define DPT_TRAIN_SEPARATION_H

#include "train/evaluate.h"

typedef struct dpt_separation {
    dpt_evaluator *evaluator; /* NULL where the metric does not apply */
    int32_t *labels;          /* of each sample, or -1 */
    int label_count;
    float *embeddings;
} dpt_separation;

/* Call this before the evaluation, */
DPT_CHECKED dpt_error *dpt_separation_open(dpt_evaluator *evaluator, dpt_separation *separation);
/* and this after it, on all ranks. */
DPT_CHECKED dpt_error *dpt_separation_score(dpt_separation *separation, dpt_scores *scores);

#endif
