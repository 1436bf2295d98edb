#include "import/pack.h"
#include "dpt-shard/shard.h"

static const char *fill;

static const cli_option options[] = {
    {"fill", 0, CLI_TEXT, &fill, "V", "what missing values become; nan keeps them"},
    {0},
};

static dpt_error *run(cli_call *call)
{
    output out;
    dpt_pack pack;
    DPT_TRY(output_reserve(call, &out));
    DPT_TRY(dpt_pack_open(call->pool, call->operands, call->operand_count, fill, &pack));
    DPT_TRY(output_start(call, pack.schema, &out));
    DPT_TRY(dpt_pack_write(&pack, out.writer));
    return output_finish(&out);
}

const cli_command pack_command = {
    .name = "pack",
    .synopsis = "[-o DIR] [OPTION]... NAME=FILE[:PART]...",
    .summary = "Make a data set from .npy, HDF5, .h5ad, 10x, CSV or TSV files.",
    .options = {output_options, options},
    .least_operands = 1,
    .most_operands = CLI_ANY,
    .run = run,
};
