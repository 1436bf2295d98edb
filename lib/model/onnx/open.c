/* Chooses a stored graph's outputs, and finds the inputs and the state that go with them. */
#include "base/text.h"
#include "model/onnx/exports.h"
#include "model/onnx/program.h"

static int output_named(const onnx_program *program, const char *name)
{
    const Onnx__Graph *graph = program->file->graph;
    for (size_t i = 0; i < graph->n_output; i++) {
        if (strcmp(graph->output[i]->name, name) == 0) {
            return (int)dpt_names_find(&program->names, name);
        }
    }
    return ONNX_NONE;
}

static dpt_error *choose(const onnx_program *program, const char *key, const char *name, int *end)
{
    const Onnx__Graph *graph = program->file->graph;
    dpt_hint hint = {.wrong = name};
    *end = output_named(program, name);
    for (size_t i = 0; i < graph->n_output; i++) {
        dpt_hint_offer(&hint, graph->output[i]->name);
    }
    return *end >= 0 ? NULL
                     : dpt_fail_usage("it has no output '%s' for %s; %s", name, key,
                                      dpt_hint_phrase(&hint).text);
}

/* The first output that has no other use, if there is one. */
static const char *usual_output(const Onnx__Graph *graph, const char *embedding)
{
    for (size_t i = 0; i < graph->n_output; i++) {
        const char *name = graph->output[i]->name;
        if (strcmp(name, "loss") != 0 && strcmp(name, embedding) != 0) {
            return name;
        }
    }
    return graph->n_output ? graph->output[0]->name : "";
}

static dpt_error *choose_ends(onnx_program *program, dpt_onnx_choice choice)
{
    int *ends = program->ends;
    const char *embedding = choice.embedding ? choice.embedding : "embedding";
    const char *output =
        choice.output ? choice.output : usual_output(program->file->graph, embedding);
    DPT_TRY(choose(program, "model.output", output, &ends[ONNX_OUTPUT]));
    if (choice.embedding || output_named(program, embedding) >= 0) {
        DPT_TRY(choose(program, "model.embedding", embedding, &ends[ONNX_EMBEDDING]));
    }
    if (choice.has_loss) {
        int named = output_named(program, "loss");
        if (named < 0 && !choice.output && program->file->graph->n_output > 1) {
            return dpt_fail_usage("which of its outputs is the loss? Name it 'loss' in the export, "
                                  "or set model.output");
        }
        ends[ONNX_LOSS] = named >= 0 ? named : ends[ONNX_OUTPUT];
    }
    for (int end = 0; end < ONNX_ENDS; end++) {
        if (ends[end] >= 0) {
            onnx_need(program, ends[end], end);
        }
    }
    return NULL;
}

static dpt_error *describe_input(const onnx_tensor *tensor, dpt_onnx_input *input)
{
    const Onnx__Type *type = tensor->input->type;
    const Onnx__Shape *shape = type && type->tensor_type ? type->tensor_type->shape : NULL;
    dpt_dtype dtype;
    if (!shape || shape->n_dim == 0 || shape->n_dim >= DPT_MOST_AXES) {
        return dpt_fail("it must be a tensor of 1 to %d axes, whose first counts the samples",
                        DPT_MOST_AXES - 1);
    }
    *input = (dpt_onnx_input){.field = tensor->input->name,
                              .only_for_loss = tensor->needed_by == 1U << ONNX_LOSS};
    for (size_t i = 1; i < shape->n_dim; i++) {
        int64_t size = shape->dim[i]->dim_value;
        input->shape.size[input->shape.axes++] = size > 0 ? size : -1;
    }
    DPT_TRY(onnx_dtype(type->tensor_type->elem_type, &dtype));
    input->is_whole = !dpt_dtype_is_float(dtype);
    return NULL;
}

static bool is_convolved(const onnx_program *program, int tensor)
{
    bool found = false;
    for (const onnx_step *step = program->steps; step < program->steps + program->step_count;
         step++) {
        found |= onnx_is(step->node, "Conv") && step->node->n_input && step->inputs[0] == tensor;
    }
    return found;
}

/* Puts the main input first, and finds the target among the others. */
static void order_inputs(dpt_onnx *model)
{
    int first = -1;
    for (int i = 0; i < model->input_count; i++) {
        first = onnx_becomes_main_input(model->inputs[i].field, first >= 0) ? i : first;
    }
    first = first < 0 ? 0 : first;
    dpt_onnx_input input = model->inputs[first];
    int tensor = model->program->inputs[first];
    model->inputs[first] = model->inputs[0];
    model->program->inputs[first] = model->program->inputs[0];
    model->inputs[0] = input;
    model->program->inputs[0] = tensor;
    for (int i = 1; i < model->input_count; i++) {
        model->target = strcmp(model->inputs[i].field, "y") == 0 ? i : model->target;
    }
}

static dpt_error *find_inputs(dpt_onnx *model)
{
    onnx_program *program = model->program;
    int declared = 0;
    for (int i = 0; i < program->names.count; i++) {
        const onnx_tensor *tensor = &program->tensors[i];
        declared += tensor->input != NULL;
        if (!tensor->input || !tensor->needed_by) {
            continue;
        }
        if (model->input_count == DPT_MOST_INPUTS) {
            return dpt_fail("it has more than %d inputs", DPT_MOST_INPUTS);
        }
        program->inputs[model->input_count] = i;
        DPT_TRY(dpt_context(describe_input(tensor, &model->inputs[model->input_count++]),
                            "input %s", tensor->input->name));
    }
    if (model->input_count == 0) {
        return dpt_fail("its output depends on no input");
    }
    order_inputs(model);
    model->inputs[0].is_convolved = is_convolved(program, program->inputs[0]);
    model->inputs[0].field = declared == 1 ? "x" : model->inputs[0].field;
    return NULL;
}

static dpt_error *find_state(dpt_pool *pool, dpt_onnx *model)
{
    const onnx_program *program = model->program;
    const char *name;
    json_t *role;
    json_object_foreach (program->roles, name, role) {
        int64_t index = dpt_names_find(&program->names, name);
        const onnx_tensor *tensor = index < 0 ? NULL : &program->tensors[index];
        dpt_array array;
        if (tensor && tensor->initializer && !tensor->is_weight) {
            DPT_TRY(dpt_context(onnx_array(pool, tensor->initializer, &array), "tensor %s", name));
            DPT_TRY(dpt_safetensors_add(pool, &model->buffers, array));
        } else if (!(tensor && tensor->initializer) &&
                   !dpt_ends_with(name, "num_batches_tracked")) {
            DPT_TRY(dpt_names_add(pool, &model->absent, name, strlen(name)));
        }
    }
    return NULL;
}

dpt_error *dpt_onnx_open(dpt_pool *pool, dpt_bytes stored, dpt_onnx_choice choice,
                         dpt_onnx **opened)
{
    dpt_onnx *model;
    Onnx__Model *file;
    dpt_buffer copy = {.pool = pool};
    DPT_TRY(DPT_NEW(pool, model, 1));
    DPT_TRY(DPT_NEW(pool, model->program, 1));
    DPT_TRY(dpt_buffer_add(&copy, stored.data, stored.size));
    model->stored = dpt_buffer_bytes(&copy);
    model->target = -1;
    DPT_TRY(onnx_unpack(pool, stored, &file));
    DPT_TRY(onnx_link(pool, file, model->program));
    model->program->size = stored.size;
    DPT_TRY(choose_ends(model->program, choice));
    DPT_TRY(onnx_find_rules(model->program));
    DPT_TRY(find_inputs(model));
    *opened = model;
    return find_state(pool, model);
}
