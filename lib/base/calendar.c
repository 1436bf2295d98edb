#include "base/calendar.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Reads up to four digits after a mark, or leaves the text as it is. */
static bool take(const char **text, const char *marks, int most, int *number)
{
    const char *next = *text;
    if (*marks && (!*next || !strchr(marks, *next++))) {
        return false;
    }
    size_t digits = strspn(next, "0123456789");
    long value = strtol(next, NULL, 10);
    if (digits == 0 || digits > 4 || value > most) {
        return false;
    }
    *number = (int)value;
    *text = next + digits;
    return true;
}

/* Gives how far the zone is ahead of UTC. */
static bool take_zone(const char *text, double *seconds)
{
    text += strspn(text, " ");
    *seconds = 0;
    if (!*text || strcmp(text, "Z") == 0 || strcmp(text, "UTC") == 0) {
        return true;
    }
    const char *start = text;
    int sign = *text == '-' ? -1 : 1;
    int hours;
    int minutes = 0;
    if (!take(&text, isdigit((unsigned char)*text) ? "" : "+-", 2359, &hours)) {
        return false;
    }
    if (!take(&text, ":", 59, &minutes) && text - start > 3) { /* as in +0530 */
        minutes = hours % 100;
        hours /= 100;
    }
    *seconds = sign * (3600.0 * hours + 60.0 * minutes);
    return !*text;
}

/* A date may come without a time of day. */
static bool take_clock(const char **text, struct tm *time, double *fraction)
{
    if (!**text || !isdigit((unsigned char)(*text)[1])) {
        return true;
    }
    if (strspn(*text + 1, "0123456789") > 2 || !take(text, "T ", 24, &time->tm_hour)) {
        return false;
    }
    if (take(text, ":", 59, &time->tm_min) && take(text, ":", 60, &time->tm_sec) && **text == '.') {
        *fraction = strtod(*text, NULL);
        *text += 1 + strspn(*text + 1, "0123456789");
    }
    return true;
}

bool dpt_parse_time(const char *text, double *seconds)
{
    struct tm date = {0};
    struct tm clock = {0};
    double fraction = 0;
    double zone;
    /* Two digits would more likely be a day, but NetCDF files do count from the year 1. */
    if (strspn(text, "0123456789") == 2 || !take(&text, "", 9999, &date.tm_year) ||
        !take(&text, "-", 12, &date.tm_mon) || !take(&text, "-", 31, &date.tm_mday)) {
        return false;
    }
    if (!take_clock(&text, &clock, &fraction) || !take_zone(text, &zone)) {
        return false;
    }
    int month = --date.tm_mon;
    date.tm_year -= 1900;
    *seconds = (double)timegm(&date) + 3600.0 * clock.tm_hour + 60.0 * clock.tm_min + clock.tm_sec +
               fraction - zone;
    return date.tm_mon == month; /* timegm carries 31 February over into March */
}
