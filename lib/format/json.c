#include "format/json.h"

#include <math.h>
#include <stdarg.h>

static void release(void *value)
{
    json_decref(value);
}

static dpt_error *cannot_build(void)
{
    return dpt_fail("cannot build JSON: out of memory, or a text is not UTF-8");
}

dpt_error *dpt_json_parse(dpt_pool *pool, dpt_bytes text, json_t **value)
{
    json_error_t problem;
    *value = json_loadb((const char *)text.data, text.size, JSON_REJECT_DUPLICATES, &problem);
    if (!*value) {
        return dpt_fail("damaged JSON at line %d, column %d: %s", problem.line, problem.column,
                        problem.text);
    }
    return dpt_pool_defer(pool, release, *value);
}

dpt_error *dpt_json_pack(dpt_pool *pool, json_t **value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *value = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    return *value ? dpt_pool_defer(pool, release, *value) : cannot_build();
}

dpt_error *dpt_json_unpack(const json_t *value, const char *format, ...)
{
    json_error_t problem;
    va_list arguments;
    va_start(arguments, format);
    int status = json_vunpack_ex((json_t *)value, &problem, 0, format, arguments);
    va_end(arguments);
    return status == 0 ? NULL : dpt_fail("unexpected content: %s", problem.text);
}

dpt_error *dpt_json_set(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0 ? NULL : cannot_build();
}

dpt_error *dpt_json_append(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0 ? NULL : cannot_build();
}

dpt_error *dpt_json_merge(json_t *object, json_t *other)
{
    return json_object_update(object, other) == 0 ? NULL : cannot_build();
}

static int collect(const char *piece, size_t size, void *text)
{
    dpt_error *error = dpt_buffer_add(text, piece, size);
    int status = error ? -1 : 0;
    dpt_error_free(error);
    return status;
}

dpt_error *dpt_json_print(dpt_buffer *text, const json_t *value, size_t flags)
{
    return json_dump_callback(value, collect, text, flags) == 0 ? NULL : cannot_build();
}

json_t *dpt_json_number(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

/* Returns the array, or frees it and returns NULL if the item cannot be added. */
static json_t *extended(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0) {
        json_decref(array);
        return NULL;
    }
    return array;
}

json_t *dpt_json_from_shape(dpt_shape shape)
{
    json_t *array = json_array();
    for (int axis = 0; array && axis < shape.axes; axis++) {
        array = extended(array, json_integer(shape.size[axis]));
    }
    return array;
}

json_t *dpt_json_from_names(const dpt_names *names)
{
    json_t *array = json_array();
    for (int64_t i = 0; array && i < names->count; i++) {
        array = extended(array, json_string(names->items[i]));
    }
    return array;
}

double dpt_json_to_number(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

dpt_error *dpt_json_to_shape(const json_t *array, dpt_shape *shape)
{
    if (!json_is_array(array) || json_array_size(array) > DPT_MOST_AXES) {
        return dpt_fail("a shape is not a list of at most %d sizes", DPT_MOST_AXES);
    }
    *shape = (dpt_shape){.axes = (int)json_array_size(array)};
    for (int axis = 0; axis < shape->axes; axis++) {
        const json_t *size = json_array_get(array, (size_t)axis);
        shape->size[axis] = json_is_integer(size) ? json_integer_value(size) : -1;
    }
    return dpt_shape_check(*shape);
}

dpt_error *dpt_json_to_names(dpt_pool *pool, const json_t *array, dpt_names *names)
{
    *names = (dpt_names){0};
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *name = json_array_get(array, i);
        if (!json_is_string(name)) {
            return dpt_fail("a list of names holds something else");
        }
        DPT_TRY(dpt_names_add(pool, names, json_string_value(name), json_string_length(name)));
    }
    return NULL;
}
