/* Requests to stop, turned from signals into a flag that a loop can act on. */
#ifndef DPT_JOB_SIGNALS_H
#define DPT_JOB_SIGNALS_H

#include "base/error.h"

#include <stdbool.h>

/* Catches TERM, INT, HUP, USR1 and USR2; a third INT ends the process at once. With
 * `interrupting`, a system call that waits fails when one arrives, and a second INT is enough. */
void dpt_signals_catch(bool interrupting);

/* Catches HUP, unless it is ignored, as under nohup. */
void dpt_catch_hang_up(void (*handler)(int), int flags);

/* The signal that asked to stop, or 0. */
int dpt_stop_signal(void);

/* For work that has nothing to save: fails once a stop has been asked for. */
DPT_CHECKED dpt_error *dpt_check_not_stopped(void);

#endif
