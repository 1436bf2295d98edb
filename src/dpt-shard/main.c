#include "dpt-shard/shard.h"

#include "import/crash.h"
#include "job/signals.h"

dpt_error *open_operand(cli_call *call, dpt_reader **reader)
{
    return dpt_reader_open(call->pool, call->operand_count ? call->operands[0] : "-", reader);
}

int main(int argc, char **argv)
{
    static const cli_command *const commands[] = {&pack_command, &split_command, &cat_command,
                                                  &dump_command, &info_command,  &verify_command,
                                                  &synth_command};
    dpt_signals_catch(true);
    dpt_catch_crashes();
    return cli_main("dpt-shard", commands, DPT_COUNT(commands), argc, argv);
}
