/* The table of operator cases. A new operator needs a row, or test_operators fails. */
#ifndef DPT_TESTS_CASES_H
#define DPT_TESTS_CASES_H

#include "graph/operators.h"

enum { MOST_CASE_INPUTS = 3 };

typedef struct operator_case {
    const char *name;
    dpt_value (*build)(dpt_graph *g, const dpt_value *inputs, int option);
    int option;
    dpt_shape shapes[MOST_CASE_INPUTS]; /* up to the first without axes */
    bool positive;                      /* inputs; else they have either sign */
} operator_case;

extern const operator_case operator_cases[];
extern const int operator_case_count;

/* A random graph over inputs of shapes R x C, R x 1 and C; the option is its seed. */
dpt_value random_graph(dpt_graph *g, const dpt_value *inputs, int option);

#endif
