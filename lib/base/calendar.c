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

bool dpt_parse_time(const char *text, double *seconds)
{
    struct tm time = {0};
    double fraction = 0;
    double zone;
    if (!take(&text, "", 9999, &time.tm_year) || !take(&text, "-", 12, &time.tm_mon) ||
        !take(&text, "-", 31, &time.tm_mday)) {
        return false;
    }
    if (take(&text, "T ", 24, &time.tm_hour) && take(&text, ":", 59, &time.tm_min) &&
        take(&text, ":", 60, &time.tm_sec) && *text == '.') {
        fraction = strtod(text, NULL);
        text += 1 + strspn(text + 1, "0123456789");
    }
    if (!take_zone(text, &zone) || time.tm_mon == 0 || time.tm_mday == 0) {
        return false;
    }
    time.tm_year -= 1900;
    time.tm_mon--;
    *seconds = (double)timegm(&time) + fraction - zone;
    return true;
}
