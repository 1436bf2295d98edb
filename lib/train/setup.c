#include "train/setup.h"

/* The axis of a stored sample that has its channels: a sequence that is stored whole starts with
 * time. */
static int channel_axis(const dpt_recipe *recipe)
{
    return dpt_family_of(recipe)->takes_frames && !recipe->data.framing.window;
}

/* 0 where the model does not show that it takes images. */
static int spatial_axes_of(const dpt_setup *setup)
{
    if (!setup->onnx) {
        return dpt_family_of(&setup->recipe)->spatial_axes;
    }
    const dpt_onnx_input *x = &setup->onnx->inputs[0];
    int channels = setup->recipe.data.framing.window > 0;
    int after = x->shape.axes - channels - 1;
    return after > 0 && after <= 3 && (x->shape.size[channels] == 1 || x->is_convolved) ? after : 0;
}

/* An image may be stored without an axis for its one channel. */
static dpt_shape with_channels(const dpt_setup *setup, dpt_shape stored)
{
    const dpt_recipe *recipe = &setup->recipe;
    int spatial_axes = spatial_axes_of(setup);
    int axis = channel_axis(recipe);
    if (spatial_axes == 0 || stored.axes != axis + spatial_axes) {
        return stored;
    }
    dpt_shape shape = dpt_shape_prepend(stored.size[0], stored);
    shape.size[axis] = 1;
    return shape;
}

static dpt_error *shape_form(const dpt_setup *setup, const dpt_field *field,
                             const dpt_transform *parsed, dpt_form *form)
{
    const dpt_recipe *recipe = &setup->recipe;
    form->field = *field;
    if (field->shape.axes + 2 > DPT_MOST_AXES) {
        return dpt_fail("%s has too many axes", field->name);
    }
    DPT_TRY(dpt_transform_shape(recipe->pool, parsed, with_channels(setup, field->shape),
                                channel_axis(recipe), &form->transform));
    return dpt_shape_check(dpt_framed_shape(form, recipe->data.framing));
}

static dpt_error *check_input(const dpt_setup *setup)
{
    const dpt_family *family = dpt_family_of(&setup->recipe);
    dpt_shape shape = dpt_input_shape(setup);
    if (family->takes_molecules != (setup->x.field.layout == DPT_MOLECULE)) {
        return family->takes_molecules
                   ? dpt_fail("%s takes molecules, but x holds none; pack an SDF file",
                              family->name)
                   : dpt_fail("%s takes numbers, but x holds molecules; use graph_transformer",
                              family->name);
    }
    if (family->spatial_axes == 0 ||
        shape.axes == family->takes_frames + 1 + family->spatial_axes) {
        return NULL;
    }
    bool wants_window = family->takes_frames && !setup->recipe.data.framing.window;
    return dpt_fail("%s takes samples of %schannels x %sheight x width, but these have shape %s%s",
                    family->name, family->takes_frames ? "frames x " : "",
                    family->spatial_axes == 3 ? "depth x " : "", dpt_shape_phrase(shape).text,
                    wants_window ? "; to cut frames into windows, set data.window" : "");
}

dpt_error *dpt_setup_shape(dpt_setup *setup, const dpt_field *x, const dpt_field *y)
{
    const dpt_recipe *recipe = &setup->recipe;
    DPT_TRY(dpt_recipe_blame(recipe, "data.transform",
                             shape_form(setup, x, &recipe->data.transform, &setup->x)));
    DPT_TRY(y ? shape_form(setup, y, &recipe->data.target_transform, &setup->y) : NULL);
    return dpt_recipe_blame(recipe, "model.family", check_input(setup));
}

dpt_value dpt_compared_part(dpt_graph *g, const dpt_setup *setup, dpt_value all)
{
    dpt_shape shape = dpt_shape_of(g, all);
    return dpt_flatten(g, setup->recipe.loss.last_frame
                              ? dpt_slice(g, all, 1, (dpt_range){shape.size[1] - 1, 1})
                              : all);
}

dpt_shape dpt_shape_in_role(const dpt_setup *setup, int role)
{
    if (role < DPT_OTHER_INPUTS) {
        return role == DPT_INPUT ? dpt_input_shape(setup) : dpt_target_shape(setup);
    }
    return dpt_framed_shape(&setup->others[role - DPT_OTHER_INPUTS], setup->recipe.data.framing);
}

bool dpt_has_targets(const dpt_setup *setup, const dpt_batch *batch)
{
    bool has = !dpt_has_y(setup) || batch->values[DPT_TARGET];
    for (int i = 1; setup->onnx && i < setup->onnx->input_count; i++) {
        has &= batch->values[dpt_role_of_input(setup, i)] != NULL;
    }
    return has;
}

dpt_model dpt_model_at_ports(dpt_graph *g, const dpt_setup *setup, int64_t rows, dpt_extent extent)
{
    dpt_shape shape = dpt_family_of(&setup->recipe)->takes_molecules
                          ? DPT_SHAPE(dpt_section_start(DPT_SECTION_COUNT, rows, extent))
                          : dpt_shape_prepend(rows, dpt_input_shape(setup));
    dpt_model model = {
        .x = dpt_port(g, DPT_INPUT, shape), .rows = rows, .extent = extent, .onnx = setup->onnx};
    for (int i = 1; setup->onnx && i < setup->onnx->input_count; i++) {
        int role = dpt_role_of_input(setup, i);
        model.inputs[i] =
            dpt_port(g, role, dpt_shape_prepend(rows, dpt_shape_in_role(setup, role)));
    }
    return model;
}

dpt_error *dpt_setup_forward(dpt_pool *pool, dpt_setup *setup, int64_t rows, dpt_extent extent,
                             dpt_graph **graph, dpt_model *model)
{
    DPT_TRY(dpt_graph_new(pool, &setup->parameters, graph));
    *model = dpt_model_at_ports(*graph, setup, rows, extent);
    model->with_teacher = dpt_has_teacher(&setup->recipe);
    dpt_family_of(&setup->recipe)->build(*graph, &setup->recipe.model.architecture, model);
    return dpt_graph_error(*graph);
}

static dpt_error *declare_parameters(dpt_setup *setup)
{
    DPT_SCOPED_POOL(scratch);
    dpt_graph *g;
    dpt_model model;
    setup->parameters = (dpt_parameters){.pool = setup->recipe.pool};
    DPT_TRY(dpt_setup_forward(scratch, setup, 1, DPT_LEAST_EXTENT, &g, &model));
    setup->output_shape = dpt_shape_drop_first(dpt_shape_of(g, model.output));
    if (setup->recipe.loss.last_frame && !setup->onnx) {
        setup->output_shape = dpt_shape_drop_first(setup->output_shape);
    }
    setup->outputs = dpt_shape_count(setup->output_shape);
    setup->embedding_width = model.embedding ? dpt_count_of(g, model.embedding) : 0;
    return NULL;
}

/* For a dense family, a sample with three or more axes has channels first, as for standardize. */
static dpt_error *fit_augmentation(dpt_setup *setup)
{
    int axes = setup->x.transform.output.axes;
    int spatial_axes = spatial_axes_of(setup);
    spatial_axes = spatial_axes ? spatial_axes : (int)dpt_min(3, axes < 3 ? axes : axes - 1);
    setup->augmentation = setup->recipe.data.augment;
    return dpt_augmentation_fit(&setup->augmentation, dpt_input_shape(setup), spatial_axes);
}

dpt_error *dpt_setup_complete(dpt_setup *setup)
{
    const dpt_recipe *recipe = &setup->recipe;
    DPT_TRY(dpt_metrics_choose(recipe, &setup->metrics));
    DPT_TRY(dpt_recipe_blame(recipe, "data.augment", fit_augmentation(setup)));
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
