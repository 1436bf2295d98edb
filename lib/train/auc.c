#include "train/auc.h"

#include <math.h>
#include <stdlib.h>

struct ranked {
    float score;
    bool positive;
};

static int by_score(const void *left, const void *right)
{
    const struct ranked *a = left;
    const struct ranked *b = right;
    return (a->score > b->score) - (a->score < b->score);
}

/* The share of positive-negative pairs that are in the right order; NaN without such pairs. */
static double area(struct ranked *items, int64_t count)
{
    qsort(items, (size_t)count, sizeof *items, by_score);
    double right = 0;
    double totals[2] = {0};
    for (int64_t i = 0; i < count;) {
        double tied[2] = {0};
        float score = items[i].score;
        do {
            tied[items[i++].positive]++;
        } while (i < count && items[i].score == score);
        right += tied[1] * (totals[0] + tied[0] / 2);
        totals[0] += tied[0];
        totals[1] += tied[1];
    }
    return right / (totals[0] * totals[1]);
}

dpt_error *dpt_auc(const float *probabilities, const float *labels, int64_t samples,
                   int64_t classes, double *auc)
{
    DPT_SCOPED_POOL(scratch);
    *auc = NAN;
    for (int64_t i = 0; i < samples * classes; i++) {
        if (isnan(probabilities[i])) {
            return NULL;
        }
    }
    struct ranked *items;
    DPT_TRY(DPT_NEW(scratch, items, samples));
    double sum = 0;
    double counted = 0;
    for (int64_t label = 0; label < classes; label++) {
        int64_t count = 0;
        for (int64_t i = 0; i < samples; i++) {
            items[count] =
                (struct ranked){probabilities[i * classes + label], labels[i] == (float)label};
            count += !isnan(labels[i]);
        }
        double one = area(items, count);
        sum += isnan(one) ? 0 : one;
        counted += !isnan(one);
    }
    *auc = sum / counted;
    return NULL;
}
