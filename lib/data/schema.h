/* What a data set holds: named fields, with one cell of each per sample. */
#ifndef DPT_DATA_SCHEMA_H
#define DPT_DATA_SCHEMA_H

#include "base/dtype.h"
#include "format/json.h"

#include <string.h>

typedef enum dpt_layout {
    DPT_DENSE,
    DPT_SPARSE,
    DPT_TEXT,
    DPT_MOLECULE,
    DPT_LAYOUT_COUNT
} dpt_layout;

typedef struct dpt_field {
    const char *name;
    dpt_layout layout;
    dpt_dtype dtype;    /* U8 for text and molecules, I64 for classes */
    dpt_shape shape;    /* of one sample; one axis if sparse, and for molecules the most atoms */
    dpt_names classes;  /* if any, a value is a position here, or -1 where it is missing */
    dpt_names features; /* if any, the names along the only axis */
    int64_t missing;
    bool scaled;         /* dense integers that stand for other numbers, by each sample's scaling */
    char orientation[4]; /* where a volume's axes point, such as "RAS"; empty if unknown */
} dpt_field;

/* A stored integer stands for itself times `scale` plus `offset`, except that `blank` stands for
 * `fill`. Each of those two may be NaN. */
typedef struct dpt_scaling {
    double scale, offset, blank, fill;
} dpt_scaling;

extern const dpt_scaling dpt_unscaled;

/* One field of one sample. It points into its reader, and may be unaligned. */
typedef struct dpt_cell {
    const void *values;
    const void *indices; /* of a sparse cell: 32-bit, distinct, in any order */
    int64_t count;
    const void *scaling; /* of a scaled field */
} dpt_cell;

typedef struct dpt_schema {
    dpt_field *fields;
    int count;
    int64_t samples;
    dpt_names commands; /* that made the data, oldest first */
    bool synthetic;
    bool scattered; /* by a split, so that neighbours may not have been neighbours */
} dpt_schema;

extern const char *const dpt_layout_names[DPT_LAYOUT_COUNT];

DPT_CHECKED dpt_error *dpt_schema_add(dpt_pool *pool, dpt_schema *schema, dpt_field field);
/* The field's position, or -1. */
int dpt_schema_find(const dpt_schema *schema, const char *name);
/* The same, or an error that lists the fields. */
DPT_CHECKED dpt_error *dpt_schema_require(const dpt_schema *schema, const char *name,
                                          int *position);

DPT_CHECKED dpt_error *dpt_field_check_name(const char *name);

/* These make new values, or NULL. */
json_t *dpt_field_to_json(const dpt_field *field);
json_t *dpt_schema_to_json(const dpt_schema *schema);
/* The JSON must outlive what is read from it. */
DPT_CHECKED dpt_error *dpt_field_from_json(dpt_pool *pool, const char *name, const json_t *json,
                                           dpt_field *field);
DPT_CHECKED dpt_error *dpt_schema_from_json(dpt_pool *pool, const json_t *json, dpt_schema *schema);

/* Appends a text, a class's name or a single number. A missing one adds nothing. */
DPT_CHECKED dpt_error *dpt_cell_as_text(const dpt_field *field, dpt_cell cell, dpt_buffer *text);

static inline int32_t dpt_cell_index(dpt_cell cell, int64_t position)
{
    int32_t index;
    memcpy(&index, (const char *)cell.indices + (size_t)position * sizeof index, sizeof index);
    return index;
}

int64_t dpt_count_missing(const dpt_field *field, dpt_cell cell);

dpt_scaling dpt_cell_scaling(dpt_cell cell);
/* Writes what a cell's values stand for, as F32 or F64. It may write over them if the sizes agree.
 */
void dpt_unscale(dpt_dtype to, void *target, dpt_dtype from, dpt_cell cell);

/* 0, 1 or 2 for a letter of an orientation, in upper case; else -1. */
int dpt_body_axis(char direction);
bool dpt_is_orientation(const char *text);

#endif
