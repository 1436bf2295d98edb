#ifndef DPT_TRAIN_AUC_H
#define DPT_TRAIN_AUC_H

#include "base/pool.h"

/* The exact area under the ROC curve, each class against the rest, averaged over the classes that
 * occur. Ties count half, and a label that is NaN is left out. */
DPT_CHECKED dpt_error *dpt_auc(const float *probabilities, const float *labels, int64_t samples,
                               int64_t classes, double *auc);

#endif
