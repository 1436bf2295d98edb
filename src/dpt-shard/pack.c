#include "import/pack.h"
#include "dpt-shard/shard.h"
#include "import/resize.h"

#include <string.h>

static dpt_pack_options settings;
static const char *resize;
static const char *orientation;

static const cli_option options[] = {
    {"fill", 0, CLI_TEXT, &settings.fill, "V", "what missing values become; nan keeps them"},
    {"resize", 0, CLI_TEXT, &resize, "DxHxW", "bring volumes to this size, or with HxW frames"},
    {"orient", 0, CLI_TEXT, &orientation, "AXES",
     "where volumes' axes are to point, such as RAS (as the first's do)"},
    {0},
};

static dpt_error *run(cli_call *call)
{
    output out;
    dpt_pack pack;
    DPT_TRY(resize ? dpt_resize_parse(resize, &settings.resize) : NULL);
    if (orientation && !dpt_is_orientation(orientation)) {
        return dpt_fail_usage("--orient needs one each of R or L, A or P, and S or I, not '%s'",
                              orientation);
    }
    if (orientation) {
        memcpy(settings.cohort.orientation, orientation, sizeof settings.cohort.orientation);
    }
    DPT_TRY(output_reserve(call, &out));
    DPT_TRY(dpt_pack_open(call->pool, call->operands, call->operand_count, &settings, &pack));
    DPT_TRY(output_start(call, pack.schema, &out));
    DPT_TRY(dpt_pack_write(&pack, out.writer));
    return output_finish(&out);
}

const cli_command pack_command = {
    .name = "pack",
    .synopsis = "[-o DIR] [OPTION]... NAME=FILE[:PART]...",
    .summary = "Make a data set from .npy, HDF5, .h5ad, 10x, CSV, NIfTI, NetCDF or PNG files.",
    .options = {output_options, options},
    .least_operands = 1,
    .most_operands = CLI_ANY,
    .run = run,
};
