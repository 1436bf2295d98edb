#include "model/onnx/program.h"

#include "model/onnx/exports.h"

static dpt_error *define(dpt_pool *pool, onnx_program *program, const char *name, int *tensor)
{
    *tensor = (int)program->names.count;
    if (!*name || dpt_names_find(&program->names, name) >= 0) {
        return dpt_fail("it is damaged: two tensors have the name '%s', or one has none", name);
    }
    DPT_TRY(DPT_RESERVE(pool, program->tensors, *tensor + 1));
    program->tensors[*tensor] = (onnx_tensor){0};
    return dpt_names_add(pool, &program->names, name, strlen(name));
}

/* A batch norm's running statistics are known by their places. */
static void mark_statistics(onnx_program *program, const onnx_step *step)
{
    for (size_t i = 3; onnx_is(step->node, "BatchNormalization") && i < step->node->n_input; i++) {
        onnx_tensor *tensor = &program->tensors[step->inputs[i] < 0 ? 0 : step->inputs[i]];
        if (step->inputs[i] >= 0 && tensor->initializer &&
            *onnx_role(program->roles, step->node->input[i])) {
            tensor->is_weight = tensor->is_statistic = true;
        }
    }
}

static dpt_error *link_node(dpt_pool *pool, onnx_program *program, onnx_step *step)
{
    const Onnx__Node *node = step->node;
    DPT_TRY(DPT_NEW(pool, step->inputs, node->n_input));
    DPT_TRY(DPT_NEW(pool, step->outputs, node->n_output));
    for (size_t i = 0; i < node->n_input; i++) {
        step->inputs[i] = (int)dpt_names_find(&program->names, node->input[i]);
        if (step->inputs[i] < 0 && *node->input[i]) {
            return dpt_fail("it is damaged: %s reads '%s', which nothing before it makes",
                            onnx_node_phrase(node).text, node->input[i]);
        }
    }
    for (size_t i = 0; i < node->n_output; i++) {
        step->outputs[i] = ONNX_NONE;
        DPT_TRY(*node->output[i] ? define(pool, program, node->output[i], &step->outputs[i])
                                 : NULL);
    }
    mark_statistics(program, step);
    return NULL;
}

dpt_error *onnx_link(dpt_pool *pool, const Onnx__Model *file, onnx_program *program)
{
    const Onnx__Graph *graph = file->graph;
    int index;
    *program = (onnx_program){.file = file, .ends = {ONNX_NONE, ONNX_NONE, ONNX_NONE}};
    DPT_TRY(DPT_NEW(pool, program->tensors, 1));
    DPT_TRY(onnx_roles_of(pool, file, &program->roles));
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const char *role = onnx_role(program->roles, graph->initializer[i]->name);
        DPT_TRY(define(pool, program, graph->initializer[i]->name, &index));
        onnx_tensor *tensor = &program->tensors[index];
        tensor->initializer = graph->initializer[i];
        tensor->is_frozen = strcmp(role, "frozen") == 0;
        tensor->is_weight = tensor->is_frozen || strcmp(role, "trained") == 0;
    }
    for (size_t i = 0; i < graph->n_input; i++) {
        if (dpt_names_find(&program->names, graph->input[i]->name) < 0) {
            DPT_TRY(define(pool, program, graph->input[i]->name, &index));
            program->tensors[index].input = graph->input[i];
        }
    }
    DPT_TRY(DPT_NEW(pool, program->steps, graph->n_node));
    for (size_t i = 0; i < graph->n_node; i++) {
        program->steps[i].node = graph->node[i];
        DPT_TRY(link_node(pool, program, &program->steps[program->step_count++]));
    }
    return NULL;
}

static unsigned ends_of(const onnx_program *program, const onnx_step *step)
{
    unsigned ends = 0;
    for (size_t i = 0; i < step->node->n_output; i++) {
        ends |= step->outputs[i] < 0 ? 0 : program->tensors[step->outputs[i]].needed_by;
    }
    return ends;
}

void onnx_need(onnx_program *program, int tensor, int end)
{
    program->tensors[tensor].needed_by |= 1U << end;
    for (int i = program->step_count - 1; i >= 0; i--) {
        const onnx_step *step = &program->steps[i];
        unsigned ends = ends_of(program, step);
        for (size_t k = 0; k < step->node->n_input; k++) {
            if (step->inputs[k] >= 0) {
                program->tensors[step->inputs[k]].needed_by |= ends;
            }
        }
    }
}

static const onnx_operator *rule_for(const Onnx__Node *node)
{
    for (int i = 0; onnx_is_standard(node->domain) && onnx_operators_at(i); i++) {
        for (const onnx_operator *rule = onnx_operators_at(i); rule->name; rule++) {
            if (onnx_is(node, rule->name)) {
                return rule;
            }
        }
    }
    return NULL;
}

dpt_error *onnx_find_rules(onnx_program *program)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names lacking = {0};
    dpt_buffer list = {.pool = scratch};
    for (onnx_step *step = program->steps; step < program->steps + program->step_count; step++) {
        const Onnx__Node *node = step->node;
        bool needed = ends_of(program, step);
        step->rule = needed ? rule_for(node) : NULL;
        if (needed && !step->rule && dpt_names_find(&lacking, node->op_type) < 0) {
            DPT_TRY(dpt_names_add(scratch, &lacking, node->op_type, strlen(node->op_type)));
            DPT_TRY(dpt_buffer_print(&list, "\n  %s%s%s", node->domain, *node->domain ? "." : "",
                                     onnx_node_phrase(node).text));
        }
    }
    return lacking.count
               ? dpt_fail("dpt lacks %d of its operators; dpt-onnx(7) lists those that it "
                          "has. Each first appears as:%s",
                          (int)lacking.count, list.data)
               : NULL;
}
