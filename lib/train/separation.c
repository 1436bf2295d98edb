#include "train/separation.h"

#include "base/log.h"
#include "train/clusters.h"

#include <string.h>

enum { MOST_LABELS = 1000 };

static dpt_error *read_labels(dpt_pool *pool, dpt_dataset *set, int field,
                              dpt_separation *separation)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names names = {0};
    dpt_buffer text = {.pool = scratch};
    DPT_TRY(DPT_NEW(pool, separation->labels, set->schema.samples));
    for (int64_t sample = 0; sample < set->schema.samples && names.count <= MOST_LABELS; sample++) {
        dpt_cell cell;
        int64_t label = -1;
        text.size = 0;
        DPT_TRY(dpt_dataset_cell(set, field, sample, &cell));
        DPT_TRY(dpt_cell_as_text(&set->schema.fields[field], cell, &text));
        DPT_TRY(text.size ? dpt_names_intern(scratch, &names, text.data, text.size, &label) : NULL);
        separation->labels[sample] = (int32_t)label;
    }
    separation->label_count = (int)names.count;
    return NULL;
}

dpt_error *dpt_separation_open(dpt_evaluator *evaluator, dpt_separation *separation)
{
    *separation = (dpt_separation){0};
    const dpt_engine *engine = evaluator->engine;
    dpt_dataset *set = evaluator->batcher.set;
    int field = dpt_schema_find(&set->schema, "label");
    if (field < 0 || evaluator->batcher.framing.window ||
        dpt_metrics_find(&engine->setup->metrics, DPT_ARI) < 0) {
        return NULL;
    }
    const dpt_field *label = &set->schema.fields[field];
    if (label->layout != DPT_SPARSE && dpt_shape_count(label->shape) == 1) {
        DPT_TRY(read_labels(engine->pool, set, field, separation));
    }
    if (separation->label_count < 2 || separation->label_count > MOST_LABELS) {
        dpt_warn("%s: ari is left out: it needs a label that names one of 2 to %d groups",
                 set->path, MOST_LABELS);
        return NULL;
    }
    separation->evaluator = evaluator;
    return dpt_evaluator_keep(evaluator, DPT_PORT_EMBEDDING, &separation->embeddings);
}

dpt_error *dpt_separation_score(dpt_separation *separation, dpt_scores *scores)
{
    if (!separation->evaluator) {
        return NULL;
    }
    DPT_SCOPED_POOL(scratch);
    const dpt_engine *engine = separation->evaluator->engine;
    dpt_points points = {.width = engine->setup->embedding_width};
    size_t row_bytes = (size_t)points.width * sizeof(float);
    for (int64_t sample = 0; sample < scores->samples; sample++) {
        if (separation->labels[sample] >= 0 && separation->embeddings) {
            memmove(separation->embeddings + points.count * points.width,
                    separation->embeddings + sample * points.width, row_bytes);
        }
        separation->labels[points.count] = separation->labels[sample];
        points.count += separation->labels[points.count] >= 0;
    }
    dpt_bytes shared = {(const uint8_t *)separation->embeddings, (size_t)points.count * row_bytes};
    DPT_TRY(dpt_team_share(scratch, engine->team, NULL, &shared));
    points.values = (const float *)shared.data;
    int ari = dpt_metrics_find(&engine->setup->metrics, DPT_ARI);
    scores->found[ari] = true;
    return dpt_cluster_score(engine->team, points, separation->labels, separation->label_count,
                             &scores->values[ari]);
}
