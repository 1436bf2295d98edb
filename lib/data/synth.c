#include "data/synth.h"

#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { GENES = 1000, CELL_TYPES = 8, JET_FEATURES = 16, JET_CLASSES = 3 };

struct dpt_synthetic_kind {
    const char *name;
    int64_t samples, width, classes;
    dpt_layout layout;
    const char *feature, *label, *class_name;
    /* Fills in x and the label from the sample's own key, and returns how many values x has. */
    int64_t (*draw)(dpt_synthesizer *synthesizer, uint64_t key);
};

/* What defines a class is the same for every seed. */
static uint64_t class_key(int64_t label)
{
    return dpt_random(dpt_random_key(0, DPT_FOR_CLUSTERS), (uint64_t)label);
}

static float poisson(double mean, double uniform)
{
    double term = exp(-mean);
    int count = 0;
    double below = term;
    while (below < uniform && count < 1000) {
        term *= mean / ++count;
        below += term;
    }
    return (float)count;
}

/* Sparse counts: genes differ in level, each type raises its own markers, and depth varies. */
static int64_t draw_cell(dpt_synthesizer *synthesizer, uint64_t key)
{
    synthesizer->label = (int64_t)(dpt_random(key, GENES) % CELL_TYPES);
    double depth = 0.5 + dpt_random_uniform(key, GENES + 1);
    int64_t count = 0;
    for (int32_t gene = 0; gene < GENES; gene++) {
        double level = dpt_random_uniform(class_key(CELL_TYPES), (uint64_t)gene);
        bool marker = dpt_random_uniform(class_key(synthesizer->label), (uint64_t)gene) < 0.05;
        double mean = depth * (0.02 + 0.5 * level * level) * (marker ? 12 : 1);
        synthesizer->values[count] = poisson(mean, dpt_random_uniform(key, (uint64_t)gene));
        synthesizer->indices[count] = gene;
        count += synthesizer->values[count] > 0;
    }
    return count;
}

/* Unbalanced classes that differ in centre and spread, in features of very different scales. */
static int64_t draw_jet(dpt_synthesizer *synthesizer, uint64_t key)
{
    double uniform = dpt_random_uniform(dpt_random(key, JET_FEATURES), 0);
    synthesizer->label = (uniform > 0.5) + (uniform > 0.8);
    uint64_t traits = class_key(synthesizer->label);
    for (uint64_t feature = 0; feature < JET_FEATURES; feature++) {
        double centre = 0.45 * dpt_random_normal(traits, feature);
        double spread = 0.6 + 0.8 * dpt_random_uniform(dpt_random(traits, JET_FEATURES), feature);
        double unit = (double)(1 << feature % 8);
        synthesizer->values[feature] =
            (float)(unit * (centre + spread * dpt_random_normal(key, feature)));
    }
    return JET_FEATURES;
}

static const struct dpt_synthetic_kind kinds[] = {
    {"cells", 4000, GENES, CELL_TYPES, DPT_SPARSE, "gene", "label", "type", draw_cell},
    {"jets", 20000, JET_FEATURES, JET_CLASSES, DPT_DENSE, "feature", "y", "class", draw_jet},
};

static dpt_error *number_names(dpt_pool *pool, const char *stem, int64_t count, dpt_names *names)
{
    for (int64_t i = 0; i < count; i++) {
        dpt_phrase name = dpt_phrase_of("%s%" PRId64, stem, i);
        DPT_TRY(dpt_names_add(pool, names, name.text, strlen(name.text)));
    }
    return NULL;
}

dpt_error *dpt_synthesizer_open(dpt_pool *pool, const char *name, int64_t samples, int64_t seed,
                                dpt_synthesizer *synthesizer)
{
    const struct dpt_synthetic_kind *kind = NULL;
    dpt_hint hint = {.wrong = name};
    for (int i = 0; i < DPT_COUNT(kinds); i++) {
        kind = strcmp(name, kinds[i].name) == 0 ? &kinds[i] : kind;
        dpt_hint_offer(&hint, kinds[i].name);
    }
    if (!kind) {
        return dpt_fail_usage("there is no synthetic set '%s'; %s", name,
                              dpt_hint_phrase(&hint).text);
    }
    *synthesizer = (dpt_synthesizer){
        .schema = {.samples = samples ? samples : kind->samples, .synthetic = true},
        .kind = kind,
        .key = dpt_random_key(seed, DPT_FOR_SYNTHESIS)};
    dpt_field x = {
        .name = "x", .layout = kind->layout, .dtype = DPT_F32, .shape = DPT_SHAPE(kind->width)};
    dpt_field label = {.name = kind->label, .dtype = DPT_I64};
    DPT_TRY(number_names(pool, kind->feature, kind->width, &x.features));
    DPT_TRY(number_names(pool, kind->class_name, kind->classes, &label.classes));
    DPT_TRY(dpt_schema_add(pool, &synthesizer->schema, x));
    DPT_TRY(dpt_schema_add(pool, &synthesizer->schema, label));
    DPT_TRY(dpt_schema_add(pool, &synthesizer->schema,
                           (dpt_field){.name = "id", .layout = DPT_TEXT, .dtype = DPT_U8}));
    DPT_TRY(DPT_NEW(pool, synthesizer->values, kind->width));
    return DPT_NEW(pool, synthesizer->indices, kind->width);
}

void dpt_synthesize(dpt_synthesizer *synthesizer, int64_t sample)
{
    int64_t count =
        synthesizer->kind->draw(synthesizer, dpt_random(synthesizer->key, (uint64_t)sample));
    synthesizer->id = dpt_phrase_of("synthetic-%" PRId64, sample);
    synthesizer->cells[0] = (dpt_cell){synthesizer->values, synthesizer->indices, count, NULL};
    synthesizer->cells[1] = (dpt_cell){&synthesizer->label, NULL, 1, NULL};
    synthesizer->cells[2] =
        (dpt_cell){synthesizer->id.text, NULL, (int64_t)strlen(synthesizer->id.text), NULL};
}
