#ifndef DPT_BASE_CALENDAR_H
#define DPT_BASE_CALENDAR_H

#include <stdbool.h>

/* Reads YEAR-MONTH-DAY, perhaps with HOUR:MINUTE[:SECOND] and a zone, as seconds since 1970 in UTC.
 */
bool dpt_parse_time(const char *text, double *seconds);

#endif
