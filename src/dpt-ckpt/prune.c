#include "dpt-ckpt/ckpt.h"

static int64_t keep = -1;

static const cli_option options[] = {
    {"keep", 0, CLI_NUMBER, &keep, "N", "how many of the newest epoch-NNNN.ckpt stay"},
    {0},
};

static dpt_error *run(cli_call *call)
{
    if (keep < 0) {
        return dpt_fail_usage("prune needs --keep N");
    }
    dpt_rundir directory;
    dpt_names paths;
    dpt_newest newest;
    DPT_TRY(open_run(call->pool, call->operands[0], &directory, &paths));
    DPT_TRY(dpt_rundir_newest(call->pool, &directory, &newest));
    if (newest.path != directory.last) {
        return dpt_fail(
            "%s is missing or damaged, so the run may need its other checkpoints; resume it first",
            directory.last);
    }
    dpt_names removed = {0};
    dpt_error *error = dpt_rundir_prune(call->pool, &directory, keep, &removed);
    for (int64_t i = 0; i < removed.count; i++) {
        puts(removed.items[i]);
    }
    return error;
}

const cli_command prune_command = {
    .name = "prune",
    .synopsis = "--keep N RUN",
    .summary = "Remove the older checkpoints of epochs, and print their paths.",
    .options = {options},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
