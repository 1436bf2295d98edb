#include "train/survey.h"

#include "base/log.h"
#include "base/text.h"
#include "data/fit.h"

#include <inttypes.h>
#include <math.h>

/* Larger numbers are more likely identifiers or measurements. model.outputs lifts the limit. */
enum { MOST_UNANNOUNCED_CLASSES = 100000 };

static dpt_error *find_field(const dpt_dataset *set, const char *name, const dpt_field **field)
{
    int position;
    DPT_TRY(dpt_context(dpt_schema_require(&set->schema, name, &position), "%s", set->path));
    *field = &set->schema.fields[position];
    return NULL;
}

static dpt_error *check_classes(const dpt_recipe *recipe, const dpt_field *y)
{
    int64_t outputs = recipe->model.architecture.outputs;
    if (dpt_shape_count(y->shape) != 1) {
        return dpt_recipe_blame(recipe, "loss.name",
                                dpt_fail("%s needs one class for each sample, but y has shape %s",
                                         dpt_loss_of(recipe)->name,
                                         dpt_shape_phrase(y->shape).text));
    }
    if (y->classes.count && recipe->data.target_transform.count) {
        return dpt_recipe_blame(recipe, "data.target_transform",
                                dpt_fail("y holds named classes, not numbers"));
    }
    if (outputs && outputs < dpt_max(2, y->classes.count)) {
        return dpt_recipe_blame(recipe, "model.outputs",
                                dpt_fail("%" PRId64 " is too few: there is one for each of %" PRId64
                                         " classes",
                                         outputs, dpt_max(2, y->classes.count)));
    }
    return NULL;
}

static dpt_error *check_quantities(dpt_recipe *recipe, const dpt_field *y)
{
    int64_t outputs = recipe->model.architecture.outputs;
    int64_t width = dpt_shape_count(y->shape);
    if (y->classes.count) {
        return dpt_recipe_blame(
            recipe, "loss.name",
            dpt_fail("%s needs numbers, but y holds the classes %s; use cross_entropy",
                     dpt_loss_of(recipe)->name, dpt_names_phrase(&y->classes).text));
    }
    if (outputs && outputs != width) {
        return dpt_recipe_blame(
            recipe, "model.outputs",
            dpt_fail("it is %" PRId64 ", but %s compares them with y, which has %" PRId64
                     " value%s",
                     outputs, dpt_loss_of(recipe)->name, width, dpt_plural(width)));
    }
    return dpt_recipe_set_integer(recipe, "model.outputs", width);
}

static dpt_error *take_fields(const dpt_dataset *train, dpt_setup *setup)
{
    const dpt_field *x;
    const dpt_field *y = NULL;
    DPT_TRY(find_field(train, "x", &x));
    if (!dpt_family_of(&setup->recipe)->reconstructs) {
        DPT_TRY(find_field(train, "y", &y));
        DPT_TRY(dpt_classifies(setup) ? check_classes(&setup->recipe, y)
                                      : check_quantities(&setup->recipe, y));
    }
    return dpt_setup_shape(setup, x, y);
}

static dpt_error *weigh_classes(dpt_setup *setup, const double *counts)
{
    int64_t classes = setup->recipe.model.architecture.outputs;
    double largest = 0;
    for (int64_t i = 0; i < classes; i++) {
        largest = fmax(largest, counts[i]);
    }
    DPT_TRY(DPT_NEW(setup->recipe.pool, setup->class_weights, classes));
    for (int64_t i = 0; i < classes; i++) {
        setup->class_weights[i] = (float)(largest / fmax(1, counts[i]));
    }
    return NULL;
}

static void warn_of_empty_classes(const dpt_dataset *train, const double *counts, int64_t classes)
{
    int64_t empty = 0;
    for (int64_t i = 0; i < classes; i++) {
        empty += counts[i] == 0;
    }
    if (empty) {
        dpt_warn("%s has no sample of %" PRId64 " of the %" PRId64
                 " classes, so the model cannot learn those",
                 train->path, empty, classes);
    }
}

static dpt_error *survey_classes(dpt_team *team, dpt_dataset *train, dpt_setup *setup)
{
    DPT_SCOPED_POOL(scratch);
    dpt_recipe *recipe = &setup->recipe;
    int64_t announced = dpt_max(recipe->model.architecture.outputs, setup->y.field.classes.count);
    double *counts;
    int64_t found;
    DPT_TRY(dpt_count_classes(scratch, team, train, &setup->y,
                              announced ? announced : MOST_UNANNOUNCED_CLASSES, &counts, &found));
    DPT_TRY(dpt_recipe_set_integer(recipe, "model.outputs", dpt_max(announced, found)));
    if (recipe->model.architecture.outputs < 2) {
        return dpt_team_agree(
            team,
            dpt_fail("%s: y has only one class, so there is nothing to tell apart", train->path));
    }
    warn_of_empty_classes(train, counts, recipe->model.architecture.outputs);
    return recipe->loss.balanced ? weigh_classes(setup, counts) : NULL;
}

static dpt_error *check_any_target(const dpt_dataset *set)
{
    const dpt_field *y;
    DPT_TRY(find_field(set, "y", &y));
    if (y->missing / dpt_shape_count(y->shape) >= set->schema.samples) {
        return dpt_fail("%s: all values of y are missing", set->path);
    }
    return NULL;
}

dpt_error *dpt_check_targets(dpt_team *team, dpt_dataset *set, const dpt_setup *setup)
{
    DPT_SCOPED_POOL(scratch);
    double *counts;
    int64_t found;
    return dpt_classifies(setup)
               ? dpt_count_classes(scratch, team, set, &setup->y, setup->outputs, &counts, &found)
               : NULL;
}

dpt_error *dpt_survey(dpt_team *team, dpt_dataset *train, dpt_dataset *valid,
                      const dpt_form *known_input, dpt_setup *setup)
{
    DPT_TRY(dpt_team_agree(team, take_fields(train, setup)));
    if (setup->y.field.name) {
        DPT_TRY(dpt_team_agree(team, check_any_target(train)));
        DPT_TRY(dpt_team_agree(team, valid ? check_any_target(valid) : NULL));
        DPT_TRY(dpt_fit(team, train, &setup->y));
    }
    DPT_TRY(dpt_classifies(setup) ? survey_classes(team, train, setup) : NULL);
    if (known_input) {
        setup->x = *known_input;
    }
    DPT_TRY(dpt_team_agree(team, dpt_setup_complete(setup)));
    DPT_TRY(valid ? dpt_check_targets(team, valid, setup) : NULL);
    return known_input ? NULL : dpt_fit(team, train, &setup->x);
}
