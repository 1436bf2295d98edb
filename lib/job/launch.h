/* Starts this program again as several ranks, through mpirun. */
#ifndef DPT_JOB_LAUNCH_H
#define DPT_JOB_LAUNCH_H

#include "base/error.h"

#include <stdbool.h>

/* Waits for the ranks, passing requests to stop on to them, and gives their exit status. */
DPT_CHECKED dpt_error *dpt_launch(int ranks, int argc, char **argv, int *status);

/* Whether dpt_launch started this process. */
bool dpt_is_launched(void);

/* The width of the terminal that shows standard error, even through dpt_launch; 0 for none. */
int dpt_terminal_columns(void);

#endif
