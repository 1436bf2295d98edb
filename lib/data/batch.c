#include "data/batch.h"

dpt_error *dpt_batcher_open(dpt_pool *pool, dpt_dataset *set, const dpt_form *x, const dpt_form *y,
                            dpt_batcher *batcher)
{
    static const dpt_form weight = {.field.name = "weight"};
    const dpt_form *forms[DPT_ROLES] = {x, y, &weight};
    *batcher = (dpt_batcher){.set = set};
    for (int role = 0; role < DPT_ROLES; role++) {
        const char *name = forms[role]->field.name;
        if (role == DPT_INPUT || (name && dpt_schema_find(&set->schema, name) >= 0)) {
            DPT_TRY(dpt_feed_open(pool, set, forms[role], &batcher->feeds[role]));
        }
    }
    return NULL;
}

static int64_t width_of(const dpt_feed *feed)
{
    return dpt_shape_count(feed->form->transform.output);
}

dpt_error *dpt_batch_new(dpt_pool *pool, const dpt_batcher *batcher, int64_t most_rows,
                         dpt_batch *batch)
{
    *batch = (dpt_batch){0};
    DPT_TRY(DPT_NEW(pool, batch->samples, most_rows));
    DPT_TRY(DPT_NEW(pool, batch->keys, most_rows));
    for (int role = 0; role < DPT_ROLES; role++) {
        const dpt_feed *feed = &batcher->feeds[role];
        if (feed->set) {
            batch->may_be_missing[role] = feed->set->schema.fields[feed->field].missing > 0;
            dpt_shape shape = DPT_SHAPE(most_rows, width_of(feed));
            DPT_TRY(dpt_shape_check(shape));
            DPT_TRY(dpt_pool_pages(pool, &batch->values[role],
                                   (size_t)dpt_shape_count(shape) * sizeof(float)));
        }
    }
    return NULL;
}

static dpt_error *fill_role(dpt_feed *feed, const dpt_batch *batch, int role)
{
    int64_t width = width_of(feed);
    for (int64_t row = 0; row < batch->rows; row++) {
        float *values = batch->values[role] + row * width;
        DPT_TRY(dpt_feed_read(feed, batch->samples[row], values));
        if (role == DPT_SAMPLE_WEIGHT && !(*values >= 0)) {
            return dpt_feed_blame(feed, batch->samples[row],
                                  dpt_fail("a weight must be 0 or more, not %g", *values));
        }
    }
    return NULL;
}

dpt_error *dpt_batch_fill(dpt_batcher *batcher, dpt_batch *batch)
{
    dpt_error *error = NULL;
    for (int role = 0; !error && role < DPT_ROLES; role++) {
        error = batch->values[role] ? fill_role(&batcher->feeds[role], batch, role) : NULL;
    }
    batch->rows = error ? 0 : batch->rows;
    return error;
}
