/* Decides which part of a split each sample goes to. */
#ifndef DPT_DATA_SPLIT_H
#define DPT_DATA_SPLIT_H

#include "data/reader.h"

enum { DPT_TRAIN_PART, DPT_VALID_PART, DPT_TEST_PART, DPT_SPLIT_PARTS };

typedef struct dpt_split_rule {
    double valid, test;  /* fractions of the samples */
    int64_t folds, fold; /* or else the valid part is this fold, from 0, of what test leaves */
    int64_t seed;
    bool ordered;         /* train, valid and test follow each other as the samples do */
    const char *by;       /* samples with one value of this field stay together */
    const char *stratify; /* each value of this field is split alike */
} dpt_split_rule;

/* Gives each sample's part. It reads the samples only if the rule names a field. */
DPT_CHECKED dpt_error *dpt_split_assign(dpt_pool *pool, const dpt_split_rule *rule,
                                        dpt_reader *reader, uint8_t **parts);

#endif
