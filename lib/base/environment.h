/* The numbers that launchers and Slurm leave in the environment. */
#ifndef DPT_BASE_ENVIRONMENT_H
#define DPT_BASE_ENVIRONMENT_H

#include "base/text.h"

#include <limits.h>
#include <stdlib.h>

/* An environment variable's value, or `absent` unless it is a whole number that fits. */
static inline int dpt_environment_number(const char *name, int absent)
{
    const char *text = getenv(name);
    int64_t value;
    return text && dpt_parse_integer(text, &value) && value >= 0 && value <= INT_MAX ? (int)value
                                                                                     : absent;
}

#endif
