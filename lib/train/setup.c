#include "train/setup.h"

dpt_error *dpt_setup_shape(dpt_setup *setup, const dpt_field *x, const dpt_field *y)
{
    const dpt_recipe *recipe = &setup->recipe;
    setup->x.field = *x;
    dpt_error *error =
        dpt_transform_shape(recipe->pool, &recipe->data.transform, x->shape, &setup->x.transform);
    DPT_TRY(dpt_recipe_blame(recipe, "data.transform", error));
    if (!y) {
        return NULL;
    }
    setup->y.field = *y;
    return dpt_transform_shape(recipe->pool, &recipe->data.target_transform, y->shape,
                               &setup->y.transform);
}

static dpt_error *declare_parameters(dpt_setup *setup)
{
    DPT_SCOPED_POOL(scratch);
    dpt_graph *g;
    setup->parameters = (dpt_parameters){.pool = setup->recipe.pool};
    DPT_TRY(dpt_graph_new(scratch, &setup->parameters, &g));
    dpt_model model = {.x = dpt_port(g, 0, dpt_shape_prepend(1, setup->x.transform.output))};
    dpt_family_of(&setup->recipe)->build(g, &setup->recipe.model.architecture, &model);
    setup->outputs = dpt_count_of(g, model.output);
    setup->embedding_width = dpt_count_of(g, model.embedding);
    return dpt_graph_error(g);
}

dpt_error *dpt_setup_complete(dpt_setup *setup)
{
    const dpt_recipe *recipe = &setup->recipe;
    DPT_TRY(dpt_metrics_choose(recipe, &setup->metrics));
    DPT_TRY(dpt_recipe_blame(recipe, "model.family", declare_parameters(setup)));
    for (int64_t i = 0; i < recipe->model.freeze.count; i++) {
        dpt_error *error = dpt_parameters_freeze(&setup->parameters, recipe->model.freeze.items[i]);
        DPT_TRY(dpt_recipe_blame(recipe, "model.freeze", error));
    }
    DPT_TRY(dpt_parameters_lay_out(&setup->parameters));
    if (setup->parameters.trained_end == DPT_SPARE_FLOATS) {
        return dpt_recipe_blame(recipe, "model.freeze", dpt_fail("it leaves nothing to train"));
    }
    return NULL;
}
