/* Fits a graph to the data's shapes, and tries it on batches of 0 to 3 samples. */
#include "graph/parameters.h"
#include "model/onnx/program.h"

#include <inttypes.h>

static dpt_error *try_batch(dpt_pool *pool, const dpt_onnx *model, int64_t rows, onnx_walk *walk)
{
    const onnx_program *program = model->program;
    dpt_parameters *parameters;
    dpt_value inputs[DPT_MOST_INPUTS] = {0};
    *walk = (onnx_walk){.pool = pool, .rows = rows};
    DPT_TRY(DPT_NEW(pool, parameters, 1));
    parameters->pool = pool;
    DPT_TRY(dpt_graph_new(pool, parameters, &walk->g));
    for (int i = 0; i < model->input_count; i++) {
        inputs[i] = dpt_port(walk->g, i, dpt_shape_prepend(rows, program->input_shapes[i]));
    }
    if (program->is_fitted) {
        walk->keys = dpt_port(walk->g, DPT_MOST_INPUTS, DPT_SHAPE(rows, 2));
        walk->norm = DPT_ALL_RANKS;
    }
    dpt_error *error = onnx_lower_batch(model, inputs, walk);
    if (!error || !walk->misfit) {
        return error;
    }
    dpt_error *explained = dpt_fail(
        "for a batch of %" PRId64 ", %s. The export has probably baked its batch size in. Use "
        "dpt_onnx.export; or give an example of 3 samples, a dynamic first axis to each input, and "
        "reshape in place of unflatten",
        rows, error->message);
    dpt_error_free(error);
    return explained;
}

/* The data may have other axes of size 1 than the graph, or be flat where the graph is not. */
static dpt_error *fit_input(const dpt_onnx_input *input, dpt_shape given, dpt_shape *shape)
{
    bool is_fixed = true;
    dpt_shape widened = dpt_shape_widen(given, input->shape.axes);
    *shape = input->shape;
    for (int axis = 0; axis < shape->axes; axis++) {
        is_fixed &= shape->size[axis] >= 0;
        shape->size[axis] = shape->size[axis] < 0 ? widened.size[axis] : shape->size[axis];
    }
    DPT_TRY(dpt_shape_check(*shape));
    if (dpt_shape_alike(*shape, given) || (is_fixed && (given.axes == 1 || shape->axes == 1) &&
                                           dpt_shape_count(*shape) == dpt_shape_count(given))) {
        return NULL;
    }
    return dpt_fail("it was exported for samples of %s with shape %s, but these have %s; export it "
                    "with an example of that shape",
                    input->field, dpt_shape_phrase(*shape).text, dpt_shape_phrase(given).text);
}

dpt_error *dpt_onnx_fit(dpt_onnx *model, const dpt_shape *shapes, dpt_shape *output)
{
    DPT_SCOPED_POOL(scratch);
    onnx_program *program = model->program;
    onnx_walk walks[2];
    program->is_fitted = false;
    for (int i = 0; i < model->input_count; i++) {
        DPT_TRY(fit_input(&model->inputs[i], shapes[i], &program->input_shapes[i]));
    }
    DPT_TRY(try_batch(scratch, model, 2, &walks[0]));
    DPT_TRY(try_batch(scratch, model, 3, &walks[1]));
    DPT_TRY(onnx_find_samples(program, &walks[0], &walks[1]));
    program->is_fitted = true;
    for (int64_t rows = 0; rows < 2; rows++) {
        dpt_pool_clear(scratch);
        DPT_TRY(try_batch(scratch, model, rows, &walks[0]));
    }
    *output = onnx_sample_shape(&program->tensors[program->ends[ONNX_OUTPUT]].growth);
    return NULL;
}
