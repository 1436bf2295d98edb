/* Lists of names, with look-up by name. A list starts as {0} and lives in one pool. */
#ifndef DPT_BASE_NAMES_H
#define DPT_BASE_NAMES_H

#include "base/pool.h"

typedef struct dpt_names {
    char **items;
    int64_t count;
    int64_t *slots; /* a hash table of positions plus one */
    int64_t slot_count;
} dpt_names;

/* Appends a copy, even if the name is there already. */
DPT_CHECKED dpt_error *dpt_names_add(dpt_pool *pool, dpt_names *names, const char *name,
                                     size_t length);
/* Gives the name's position, appending it if it is new. */
DPT_CHECKED dpt_error *dpt_names_intern(dpt_pool *pool, dpt_names *names, const char *name,
                                        size_t length, int64_t *position);
/* Appends those of `others` that are new. */
DPT_CHECKED dpt_error *dpt_names_unite(dpt_pool *pool, dpt_names *names, const dpt_names *others);

/* The first position of a name, or -1. */
int64_t dpt_names_find_bytes(const dpt_names *names, const char *name, size_t length);
int64_t dpt_names_find(const dpt_names *names, const char *name);

bool dpt_names_equal(const dpt_names *a, const dpt_names *b);
void dpt_names_sort(dpt_names *names, int (*compare)(const char *, const char *));

/* Like strcmp, but runs of digits compare as numbers: "a2" comes before "a10". */
int dpt_compare_natural(const char *a, const char *b);

#endif
