#include "data/windows.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* Clocks jitter and months differ, but a dropped frame doubles the interval. */
static const double interval_tolerance = 0.5;

/* The time from each frame to the next, or NULL for a set without time. */
static dpt_error *read_steps(dpt_pool *pool, dpt_dataset *set, double **steps)
{
    *steps = NULL;
    int position = dpt_schema_find(&set->schema, "time");
    if (position < 0) {
        return NULL;
    }
    const dpt_field *time = &set->schema.fields[position];
    if (time->layout != DPT_DENSE || time->classes.count || dpt_shape_count(time->shape) != 1) {
        return dpt_fail("%s: time must be one number for each frame", set->path);
    }
    DPT_TRY(DPT_NEW(pool, *steps, set->schema.samples));
    double next = NAN;
    for (int64_t frame = set->schema.samples - 1; frame >= 0; frame--) {
        dpt_cell cell;
        DPT_TRY(dpt_dataset_cell(set, position, frame, &cell));
        double now = dpt_element(time->dtype, cell.values, 0);
        (*steps)[frame] = next - now;
        next = now;
    }
    return NULL;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

dpt_error *dpt_frame_interval(dpt_dataset *set, double *interval)
{
    DPT_SCOPED_POOL(scratch);
    double *steps;
    size_t count = 0;
    DPT_TRY(read_steps(scratch, set, &steps));
    for (int64_t frame = 0; steps && frame < set->schema.samples; frame++) {
        steps[count] = steps[frame];
        count += steps[count] > 0;
    }
    if (count) {
        qsort(steps, count, sizeof *steps, ascending);
    }
    /* After a random split, few frames still have their neighbour. */
    *interval = count ? steps[(count - 1) / (set->schema.scattered ? 50 : 2)] : 0;
    return NULL;
}

static dpt_error *too_short(dpt_dataset *set, dpt_framing framing, int64_t longest)
{
    int64_t frames = set->schema.samples;
    dpt_phrase need =
        dpt_phrase_of("a window of %" PRId64 " with a lead of %" PRId64 " needs %" PRId64,
                      framing.window, framing.lead, framing.window + framing.lead);
    if (longest == frames) {
        return dpt_fail("%s has %" PRId64 " frame%s, but %s", set->path, frames, dpt_plural(frames),
                        need.text);
    }
    double usual = 0;
    DPT_TRY(dpt_frame_interval(set, &usual));
    dpt_phrase advice = set->schema.scattered
                            ? (dpt_phrase){"split it with --ordered"}
                            : dpt_phrase_of("its times are mostly %g apart", usual);
    return dpt_fail("%s has %" PRId64 " frames, but at most %" PRId64
                    " in a row whose times are %g apart (data.interval), and %s; %s",
                    set->path, frames, longest, framing.interval, need.text, advice.text);
}

dpt_error *dpt_windows_find(dpt_pool *pool, dpt_dataset *set, dpt_framing framing,
                            dpt_windows *windows)
{
    DPT_SCOPED_POOL(scratch);
    *windows = (dpt_windows){.count = framing.window ? 0 : set->schema.samples};
    if (!framing.window) {
        return NULL;
    }
    double *steps;
    DPT_TRY(read_steps(scratch, set, &steps));
    if (!steps && set->schema.scattered) {
        return dpt_fail("%s: a split left gaps between its frames, and it has no field time that "
                        "shows the gaps; pack a time, or split it with --valid and --ordered",
                        set->path);
    }
    DPT_TRY(framing.interval > 0 ? NULL : dpt_frame_interval(set, &framing.interval));
    DPT_TRY(DPT_NEW(pool, windows->starts, set->schema.samples));
    int64_t span = framing.window + framing.lead;
    int64_t run = 0;
    int64_t longest = 0;
    for (int64_t frame = 0; frame < set->schema.samples; frame++) {
        longest = dpt_max(longest, ++run);
        if (run >= span && (run - span) % framing.stride == 0) {
            windows->starts[windows->count++] = frame + 1 - span;
        }
        if (steps &&
            !(fabs(steps[frame] - framing.interval) < interval_tolerance * framing.interval)) {
            run = 0;
        }
    }
    return windows->count ? NULL : too_short(set, framing, longest);
}
