#include "import/table/cells.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

bool dpt_parse_cell(const char *cell, bool decimal_commas, double *value)
{
    const char *comma = decimal_commas ? strchr(cell, ',') : NULL;
    char pointed[128];
    size_t size = comma ? strlen(cell) + 1 : 0;
    if (!comma || size > sizeof pointed) {
        return dpt_parse_real(cell, value);
    }
    memcpy(pointed, cell, size);
    pointed[comma - cell] = '.';
    return dpt_parse_real(pointed, value);
}

bool dpt_cell_is_missing(const char *cell, bool among_numbers)
{
    static const char *const marks[] = {"NA",  "N/A", "n/a",  "#N/A", "<NA>",
                                        "NaN", "nan", "null", "NULL"};
    if (!*cell || !strchr("Nn#<", *cell)) {
        return !*cell;
    }
    for (int i = 0; i < DPT_COUNT(marks); i++) {
        if ((among_numbers ? strcasecmp : strcmp)(cell, marks[i]) == 0) {
            return true;
        }
    }
    return among_numbers && strcasecmp(cell, "none") == 0;
}
