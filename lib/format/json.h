/* What the project needs around jansson: pools own the values, and failures are errors. */
#ifndef DPT_FORMAT_JSON_H
#define DPT_FORMAT_JSON_H

#include "base/names.h"
#include "base/shape.h"

#include <jansson.h>

DPT_CHECKED dpt_error *dpt_json_parse(dpt_pool *pool, dpt_bytes text, json_t **value);

/* json_pack and json_unpack. As there, "o" takes over a new value and fails on NULL, and "I"
 * stands for a json_int_t. */
DPT_CHECKED dpt_error *dpt_json_pack(dpt_pool *pool, json_t **value, const char *format, ...);
DPT_CHECKED dpt_error *dpt_json_unpack(const json_t *value, const char *format, ...);

/* Both take over a new value, and fail if it is NULL. */
DPT_CHECKED dpt_error *dpt_json_set(json_t *object, const char *key, json_t *value);
DPT_CHECKED dpt_error *dpt_json_append(json_t *array, json_t *value);

/* Copies the members of `other` into `object`. */
DPT_CHECKED dpt_error *dpt_json_merge(json_t *object, json_t *other);

/* Appends the value's text. */
DPT_CHECKED dpt_error *dpt_json_print(dpt_buffer *text, const json_t *value, size_t flags);

/* These make new values, or NULL. A number that is not finite becomes null. */
json_t *dpt_json_number(double number);
json_t *dpt_json_from_shape(dpt_shape shape);
json_t *dpt_json_from_names(const dpt_names *names);

/* NaN for anything but a number. */
double dpt_json_to_number(const json_t *value);
DPT_CHECKED dpt_error *dpt_json_to_shape(const json_t *array, dpt_shape *shape);
/* An absent array is an empty list. */
DPT_CHECKED dpt_error *dpt_json_to_names(dpt_pool *pool, const json_t *array, dpt_names *names);

/* Enough digits to tell any two floats apart. */
#define DPT_JSON_FIGURES JSON_REAL_PRECISION(9)

#endif
