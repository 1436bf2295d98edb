/* The main function of a tool that runs as the ranks of a job. */
#ifndef DPT_COMMON_RANKS_H
#define DPT_COMMON_RANKS_H

#include "backend/backend.h"
#include "common/cli.h"

/* -n and --device. */
extern const cli_option ranks_options[];

/* Only rank 0 should print. */
typedef dpt_error *ranks_work(cli_call *call, dpt_team *team, dpt_backend *backend);

int ranks_main(const char *tool, const cli_command *command, ranks_work *work, int argc,
               char **argv);

/* Fails where "-" is among several ranks' files. */
DPT_CHECKED dpt_error *ranks_check_stream(const dpt_team *team, const char *path);

#endif
