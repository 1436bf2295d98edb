/* Windows of consecutive frames, which are cut while loading and never stored. */
#ifndef DPT_DATA_WINDOWS_H
#define DPT_DATA_WINDOWS_H

#include "data/dataset.h"

typedef struct dpt_framing {
    int64_t window; /* 0 where each stored sample is a sample */
    int64_t lead, stride;
    double interval; /* between frames, in the units of the field time; 0 to go by the set */
} dpt_framing;

typedef struct dpt_windows {
    int64_t count;
    int64_t *starts; /* NULL without a window */
} dpt_windows;

/* The usual time between frames, or 0 for a set without time. */
DPT_CHECKED dpt_error *dpt_frame_interval(dpt_dataset *set, double *interval);

/* No window spans a gap in time, up to the end of its target. Fails if there is none. */
DPT_CHECKED dpt_error *dpt_windows_find(dpt_pool *pool, dpt_dataset *set, dpt_framing framing,
                                        dpt_windows *windows);

static inline int64_t dpt_window_start(const dpt_windows *windows, int64_t sample)
{
    return windows->starts ? windows->starts[sample] : sample;
}

#endif
