/* Dates as tables and NetCDF units write them. */
#ifndef DPT_BASE_CALENDAR_H
#define DPT_BASE_CALENDAR_H

#include <stdbool.h>

/* Reads YEAR-MONTH-DAY [HOUR[:MINUTE[:SECOND]]] [ZONE] as seconds since 1970 in UTC. */
bool dpt_parse_time(const char *text, double *seconds);

#endif
