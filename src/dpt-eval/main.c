#include "base/file.h"
#include "common/ranks.h"
#include "data/fit.h"
#include "data/join.h"
#include "job/signals.h"
#include "train/devices.h"
#include "train/predictions.h"
#include "train/separation.h"
#include "train/survey.h"
#include "train/weights.h"

#include <stdlib.h>
#include <string.h>

static struct output {
    dpt_port_name port;
    const char *path;
    dpt_draft *draft;
} outputs[] = {{.port = DPT_PORT_PREDICTION}, {.port = DPT_PORT_EMBEDDING}};

static bool forecast;

static const cli_option options[] = {
    {"predict", 0, CLI_TEXT, &outputs[0].path, "FILE",
     "write each sample's prediction as .npy or .csv"},
    {"embed", 0, CLI_TEXT, &outputs[1].path, "FILE", "write each sample's embedding likewise"},
    {"forecast", 0, CLI_FLAG, &forecast, NULL,
     "ignore targets, and so take the newest windows too"},
    {0},
};

static bool is_standard(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static dpt_error *check_paths(const dpt_team *team, const char *checkpoint, const char *dataset)
{
    if (dpt_is_directory(checkpoint)) {
        return dpt_fail("%s is a directory; name a checkpoint, such as %s/best.ckpt", checkpoint,
                        checkpoint);
    }
    DPT_TRY(ranks_check_stream(team, dataset));
    for (const struct output *output = outputs; output < outputs + DPT_COUNT(outputs); output++) {
        DPT_TRY(ranks_check_stream(team, output->path));
        DPT_TRY(output->path ? dpt_predictions_check_path(output->path) : NULL);
    }
    if (outputs[0].path && outputs[1].path && strcmp(outputs[0].path, outputs[1].path) == 0) {
        return dpt_fail_usage("--predict and --embed both name %s", outputs[0].path);
    }
    return NULL;
}

static dpt_error *open_set(dpt_pool *pool, const char *path, dpt_dataset **set)
{
    if (!is_standard(path)) {
        return dpt_dataset_open(pool, path, set);
    }
    dpt_reader *reader;
    char *beside;
    dpt_signals_catch(true); /* a pipe may keep us waiting */
    DPT_TRY(dpt_reader_open(pool, path, &reader));
    DPT_TRY(dpt_format(pool, &beside, "%s/dpt-eval", dpt_temporary_directory()));
    DPT_TRY(dpt_spool(pool, reader, beside, &path));
    return dpt_dataset_open(pool, path, set);
}

static dpt_error *load_model(dpt_pool *pool, dpt_team *team, dpt_backend *backend, const char *path,
                             dpt_engine *engine)
{
    DPT_SCOPED_POOL(scratch);
    dpt_safetensors file;
    dpt_checkpoint *checkpoint;
    DPT_TRY(DPT_NEW(pool, checkpoint, 1));
    DPT_TRY(dpt_tensors_share(scratch, team, path, &file));
    DPT_TRY(dpt_team_agree(team,
                           dpt_context(dpt_checkpoint_parse(pool, &file, checkpoint), "%s", path)));
    DPT_TRY(dpt_use_devices(team, backend, &checkpoint->setup, NULL, 1));
    DPT_TRY(dpt_team_agree(
        team, dpt_engine_open(pool, team, backend, &checkpoint->setup, false, engine)));
    return dpt_weights_load(engine, &file, false);
}

static dpt_error *prepare(dpt_engine *engine, dpt_dataset *set, dpt_evaluator *evaluator)
{
    DPT_TRY(dpt_evaluator_open(engine, set, forecast, NULL, evaluator));
    evaluator->heeds_signals = true;
    for (struct output *output = outputs; output < outputs + DPT_COUNT(outputs); output++) {
        DPT_TRY(output->path
                    ? dpt_predictions_open(evaluator, output->port, output->path, &output->draft)
                    : NULL);
    }
    return NULL;
}

static dpt_error *report(dpt_pool *pool, const dpt_metrics *metrics, const dpt_scores *scores)
{
    for (int i = 0; i < DPT_COUNT(outputs); i++) {
        DPT_TRY(outputs[i].draft ? dpt_draft_finish(outputs[i].draft) : NULL);
    }
    for (int i = 0; i < DPT_COUNT(outputs); i++) {
        DPT_TRY(outputs[i].draft ? dpt_draft_publish(outputs[i].draft) : NULL);
    }
    json_t *object;
    dpt_buffer text = {.pool = pool};
    DPT_TRY(dpt_json_pack(pool, &object, "{sI}", "samples", (json_int_t)scores->samples));
    DPT_TRY(dpt_scores_to_json(metrics, scores, object));
    DPT_TRY(dpt_json_print(&text, object, DPT_JSON_FIGURES));
    fprintf(is_standard(outputs[0].path) || is_standard(outputs[1].path) ? stderr : stdout, "%s\n",
            text.data);
    return NULL;
}

static dpt_error *work(cli_call *call, dpt_team *team, dpt_backend *backend)
{
    dpt_engine engine = {0};
    dpt_dataset *set = NULL;
    dpt_evaluator evaluator;
    dpt_separation separation;
    dpt_scores scores;
    DPT_TRY(dpt_team_agree(team, check_paths(team, call->operands[0], call->operands[1])));
    DPT_TRY(load_model(call->pool, team, backend, call->operands[0], &engine));
    DPT_TRY(dpt_team_agree(team, open_set(call->pool, call->operands[1], &set)));
    DPT_TRY(dpt_check_shards(team, set));
    DPT_TRY(dpt_framing_prepare(team, set, engine.setup->recipe.data.framing));
    DPT_TRY(dpt_team_agree(team, prepare(&engine, set, &evaluator)));
    DPT_TRY(dpt_separation_open(&evaluator, &separation));
    DPT_TRY(evaluator.has_targets ? dpt_check_targets(team, set, engine.setup) : NULL);
    DPT_TRY(dpt_census_compare(team, set, &engine.setup->census));
    DPT_TRY(dpt_evaluate(&evaluator, &scores));
    DPT_TRY(dpt_separation_score(&separation, &scores));
    return dpt_team_agree(
        team, team->rank == 0 ? report(call->pool, &engine.setup->metrics, &scores) : NULL);
}

int main(int argc, char **argv)
{
    static const cli_command command = {
        .synopsis = "[OPTION]... CHECKPOINT DATASET",
        .summary = "Score a checkpoint on a data set, and print the figures as JSON.",
        .options = {options, ranks_options},
        .least_operands = 2,
        .most_operands = 2,
    };
    static const ranks_tool tool = {"dpt-eval", &command, NULL, work};
    return ranks_main(&tool, argc, argv);
}
