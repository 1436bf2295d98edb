/* Reads the decimal numbers that files are full of, with strtod's result at several times its
 * speed. */
#ifndef DPT_BASE_DECIMAL_H
#define DPT_BASE_DECIMAL_H

#include <stdbool.h>

/* Takes the whole text. False also for rare valid numbers, which are left to strtod. */
bool dpt_quick_decimal(const char *text, double *value);

#endif
