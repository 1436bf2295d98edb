/* TensorBoard's event files: checked records that hold Event protocol buffers. */
#ifndef DPT_FORMAT_EVENTS_H
#define DPT_FORMAT_EVENTS_H

#include "base/pool.h"

typedef struct dpt_moment {
    double wall_time; /* seconds since 1970 */
    int64_t step;
} dpt_moment;

/* Appends what a file starts with. It tells a reader to forget all from this step on. */
DPT_CHECKED dpt_error *dpt_events_start(dpt_buffer *records, dpt_moment moment);
DPT_CHECKED dpt_error *dpt_events_scalar(dpt_buffer *records, dpt_moment moment, const char *tag,
                                         double value);

/* How many bytes of a file from these functions are whole records up to a step. Within that
 * step they end before any tag that has `unwanted` in it, unless that is NULL. */
size_t dpt_events_until(dpt_bytes file, int64_t step, const char *unwanted);

#endif
