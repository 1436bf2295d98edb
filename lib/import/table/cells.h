/* What the cells of a table stand for. */
#ifndef DPT_IMPORT_TABLE_CELLS_H
#define DPT_IMPORT_TABLE_CELLS_H

#include <stdbool.h>

bool dpt_parse_cell(const char *cell, bool decimal_commas, double *value);

/* Among numbers, letter case is free and None counts too. Among names, Na and None are names. */
bool dpt_cell_is_missing(const char *cell, bool among_numbers);

#endif
