#include "dpt-ckpt/ckpt.h"

dpt_error *open_run(dpt_pool *pool, const char *path, dpt_rundir *run, dpt_names *checkpoints)
{
    DPT_TRY(dpt_rundir_name(pool, path, run));
    DPT_TRY(dpt_rundir_list(pool, run, checkpoints));
    return checkpoints->count ? NULL : dpt_fail("%s has no checkpoints", path);
}

dpt_error *peek_checkpoint(dpt_pool *pool, const char *path, dpt_checkpoint *checkpoint)
{
    dpt_safetensors file;
    return dpt_checkpoint_open(pool, path, false, &file, checkpoint);
}

int main(int argc, char **argv)
{
    static const cli_command *const commands[] = {&info_command,   &verify_command, &diff_command,
                                                  &export_command, &list_command,   &best_command,
                                                  &latest_command, &prune_command,  &plot_command};
    return cli_main("dpt-ckpt", commands, DPT_COUNT(commands), argc, argv);
}
