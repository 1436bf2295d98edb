#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static struct {
    const char *tool;
    bool muted, status_shown;
} state = {.tool = "dpt"};

void dpt_log_open(const char *tool)
{
    state.tool = tool;
    /* Whole lines, so that the messages of several ranks do not interleave. */
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
}

void dpt_log_mute(bool muted)
{
    state.muted = muted;
}

void dpt_note(const char *format, ...)
{
    if (state.muted) {
        return;
    }
    dpt_log_status(NULL);
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", state.tool);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
}

void dpt_log_status(const char *line)
{
    if (!state.muted && (line || state.status_shown)) {
        fprintf(stderr, "\r%s\033[K", line ? line : "");
        fflush(stderr);
        state.status_shown = line != NULL;
    }
}
