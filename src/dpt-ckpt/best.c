#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "dpt-ckpt/ckpt.h"

#include <string.h>

struct candidate {
    const char *path;
    dpt_phrase monitor;
    double score; /* lower is better */
};

static dpt_error *consider(const char *path, struct candidate *best)
{
    DPT_SCOPED_POOL(scratch);
    dpt_checkpoint checkpoint;
    DPT_TRY(peek_checkpoint(scratch, path, &checkpoint));
    const struct dpt_metric *monitor = monitor_of(&checkpoint);
    const char *name =
        monitor->kind == DPT_LOSS ? dpt_loss_of(&checkpoint.setup.recipe)->name : monitor->name;
    struct candidate candidate = {path, dpt_phrase_of("%s", name), checkpoint.progress.best_score};
    candidate.score *= monitor->higher_is_better ? -1 : 1;
    if (best->path && strcmp(best->monitor.text, candidate.monitor.text) != 0) {
        return dpt_fail("%s is judged by %s but %s by %s, so they do not compare", best->path,
                        best->monitor.text, path, candidate.monitor.text);
    }
    if (!best->path || candidate.score < best->score) {
        *best = candidate;
    }
    return NULL;
}

static dpt_error *run(cli_call *call)
{
    struct candidate best = {0};
    for (int i = 0; i < call->operand_count; i++) {
        dpt_rundir directory;
        dpt_names paths;
        DPT_TRY(dpt_rundir_name(call->pool, call->operands[i], &directory));
        DPT_TRY(dpt_rundir_list(call->pool, &directory, &paths)); /* fails unless it is there */
        if (dpt_exists(directory.best)) {
            DPT_TRY(consider(directory.best, &best));
        } else if (call->operand_count > 1) {
            dpt_warn("%s has no best checkpoint", directory.path);
        }
    }
    if (!best.path) {
        return dpt_fail("there is no best checkpoint: it takes data.valid and a finished epoch; "
                        "'dpt-ckpt latest' gives the newest");
    }
    puts(best.path);
    return NULL;
}

const cli_command best_command = {
    .name = "best",
    .synopsis = "RUN...",
    .summary = "Print the path of the best checkpoint of all these runs.",
    .least_operands = 1,
    .most_operands = CLI_ANY,
    .run = run,
};
