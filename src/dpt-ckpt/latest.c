#include "dpt-ckpt/ckpt.h"

static dpt_error *run(cli_call *call)
{
    dpt_rundir directory;
    dpt_names paths;
    dpt_newest newest;
    DPT_TRY(open_run(call->pool, call->operands[0], &directory, &paths));
    DPT_TRY(dpt_rundir_newest(call->pool, &directory, &newest));
    if (!newest.path) {
        return dpt_fail("the checkpoints of %s have just been removed", directory.path);
    }
    puts(newest.path);
    return NULL;
}

const cli_command latest_command = {
    .name = "latest",
    .synopsis = "RUN",
    .summary = "Print the path of the newest whole checkpoint, which a run resumes from.",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
