/* Messages for people, on standard error. */
#ifndef DPT_BASE_LOG_H
#define DPT_BASE_LOG_H

#include "base/error.h"

#include <stdbool.h>

/* Names the tool that every message starts with. */
void dpt_log_open(const char *tool);
/* All ranks but one are muted, so that what they agree on is said once. */
void dpt_log_mute(bool muted);

DPT_PRINTF(1, 2) void dpt_note(const char *format, ...);
#define dpt_warn(...) dpt_note("warning: " __VA_ARGS__)

/* Shows a line on a terminal until the next message or status replaces it. NULL erases it. */
void dpt_log_status(const char *line);

#endif
