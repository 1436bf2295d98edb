/* Makes a data set, or a directory of them, appear whole or not at all. */
#ifndef DPT_DATA_STAGE_H
#define DPT_DATA_STAGE_H

#include "base/pool.h"

typedef struct dpt_stage {
    char *path;
    char *temporary; /* a directory to write into; the pool removes what is left of it */
    bool force;
} dpt_stage;

DPT_CHECKED dpt_error *dpt_stage_open(dpt_pool *pool, const char *path, bool force,
                                      dpt_stage **stage);

/* An existing output with the same content stays as it is. Another one needs `force`,
 * and even that never removes a file that dpt-shard does not write. */
DPT_CHECKED dpt_error *dpt_stage_publish(dpt_stage *stage);

#endif
