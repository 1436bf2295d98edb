#include "train/engine.h"

#include "train/optimizer.h"

#include <inttypes.h>

struct dpt_plan_entry {
    dpt_variant variant;
    dpt_program *program;
    float *ports[DPT_PORT_COUNT];
};

dpt_error *dpt_engine_open(dpt_pool *pool, dpt_team *team, dpt_backend *backend, dpt_setup *setup,
                           bool trains, dpt_engine *engine)
{
    *engine = (dpt_engine){.pool = pool, .team = team, .backend = backend, .setup = setup};
    int64_t trained = setup->parameters.trained_end;
    dpt_error *error = backend->reserve(backend, DPT_WEIGHTS, setup->parameters.end);
    if (!error && trains) {
        error = backend->reserve(backend, DPT_GRADIENTS, trained);
    }
    if (!error && trains) {
        error = backend->reserve(backend, DPT_OPTIMIZER_STATE,
                                 trained * dpt_moments_of(&setup->recipe).count);
    }
    return dpt_context(error, "the model does not fit");
}

static dpt_error *prepare(dpt_engine *engine, struct dpt_plan_entry *plan)
{
    dpt_graph *g;
    DPT_TRY(dpt_objective(engine->pool, engine->setup, engine->team, plan->variant, &g));
    for (dpt_value value = 1; value < g->tensor_count; value++) {
        const dpt_tensor *tensor = dpt_storage_of(g, value);
        if (tensor->space == DPT_PORTS && tensor->offset >= DPT_PORT_LOSS &&
            !plan->ports[tensor->offset]) {
            DPT_TRY(DPT_NEW(engine->pool, plan->ports[tensor->offset], dpt_count_of(g, value)));
        }
    }
    return engine->backend->prepare(engine->backend, g, &plan->program);
}

static dpt_error *find_plan(dpt_engine *engine, dpt_variant variant, struct dpt_plan_entry **plan)
{
    for (int i = 0; i < engine->plan_count; i++) {
        *plan = &engine->plans[i];
        if ((*plan)->variant.rows == variant.rows && (*plan)->variant.traits == variant.traits) {
            return NULL;
        }
    }
    DPT_TRY(DPT_RESERVE(engine->pool, engine->plans, engine->plan_count + 1));
    *plan = &engine->plans[engine->plan_count];
    **plan = (struct dpt_plan_entry){.variant = variant};
    DPT_TRY(dpt_context(prepare(engine, *plan), "a batch of %" PRId64 " samples on one rank",
                        variant.rows));
    engine->plan_count++;
    return NULL;
}

dpt_error *dpt_engine_run(dpt_engine *engine, const dpt_batch *batch, unsigned traits,
                          dpt_outcome *outcome)
{
    int target_role = engine->setup->y.field.name ? DPT_TARGET : DPT_INPUT;
    float *target = batch->values[target_role];
    traits |= target ? DPT_HAS_TARGETS : 0;
    traits |= batch->values[DPT_SAMPLE_WEIGHT] ? DPT_HAS_WEIGHTS : 0;
    traits |= batch->may_be_missing[DPT_INPUT] ? DPT_HAS_MISSING_INPUTS : 0;
    traits |= batch->may_be_missing[target_role] ? DPT_HAS_MISSING_TARGETS : 0;
    struct dpt_plan_entry *plan;
    DPT_TRY(find_plan(engine, (dpt_variant){batch->rows, traits}, &plan));

    float **ports = plan->ports;
    ports[DPT_PORT_X] = batch->values[DPT_INPUT];
    ports[DPT_PORT_Y] = batch->values[DPT_TARGET];
    ports[DPT_PORT_WEIGHT] = batch->values[DPT_SAMPLE_WEIGHT];
    ports[DPT_PORT_KEYS] = (float *)batch->keys;
    ports[DPT_PORT_RATES] = engine->rates;
    engine->ports = ports;
    *outcome = (dpt_outcome){
        .rows = batch->rows,
        .loss = ports[DPT_PORT_LOSS],
        .coverage = ports[DPT_PORT_COVERAGE],
        .absolute = ports[DPT_PORT_ABSOLUTE],
        .square = ports[DPT_PORT_SQUARE],
        .detected = ports[DPT_PORT_DETECTED],
        .alarms = ports[DPT_PORT_ALARMS],
        .events = ports[DPT_PORT_EVENTS],
        .place = ports[DPT_PORT_PLACE],
        .truth = ports[DPT_PORT_SQUARE] && !ports[DPT_PORT_TRUTH] ? target : ports[DPT_PORT_TRUTH],
    };
    return engine->backend->run(engine->backend, plan->program, ports);
}

dpt_error *dpt_engine_tally(const dpt_engine *engine, dpt_tally *tally)
{
    const dpt_setup *setup = engine->setup;
    return dpt_tally_new(engine->pool, &setup->metrics,
                         dpt_loss_of(&setup->recipe)->task == DPT_REGRESSION ? setup->outputs : 0,
                         tally);
}
