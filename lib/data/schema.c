#include "data/schema.h"

#include "base/text.h"
#include "data/molecule.h"
#include "format/csv.h"

#include <math.h>
#include <string.h>

const char *const dpt_layout_names[DPT_LAYOUT_COUNT] = {"dense", "sparse", "text", "molecule"};

const dpt_scaling dpt_unscaled = {1, 0, NAN, NAN};

dpt_error *dpt_schema_add(dpt_pool *pool, dpt_schema *schema, dpt_field field)
{
    DPT_TRY(DPT_RESERVE(pool, schema->fields, schema->count + 1));
    schema->fields[schema->count++] = field;
    return NULL;
}

int dpt_schema_find(const dpt_schema *schema, const char *name)
{
    for (int i = 0; i < schema->count; i++) {
        if (strcmp(schema->fields[i].name, name) == 0) {
            return i;
        }
    }
    return -1;
}

dpt_error *dpt_schema_require(const dpt_schema *schema, const char *name, int *position)
{
    *position = dpt_schema_find(schema, name);
    if (*position >= 0) {
        return NULL;
    }
    dpt_hint hint = {.wrong = name};
    for (int i = 0; i < schema->count; i++) {
        dpt_hint_offer(&hint, schema->fields[i].name);
    }
    return dpt_fail("there is no field '%s'; %s", name, dpt_hint_phrase(&hint).text);
}

dpt_error *dpt_field_check_name(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (length == 0 || length > 64 || name[length] || dpt_starts_with(name, "__")) {
        return dpt_fail_usage("'%s' cannot name a field; use up to 64 letters, digits, '_' and '-'",
                              name);
    }
    return NULL;
}

json_t *dpt_field_to_json(const dpt_field *field)
{
    json_t *json =
        json_pack("{ss so ss sI}", "dtype", dpt_dtypes[field->dtype].name, "shape",
                  dpt_json_from_shape(field->shape), "layout", dpt_layout_names[field->layout],
                  "missing", (json_int_t)field->missing);
    if ((field->scaled && json_object_set_new(json, "scaled", json_true())) ||
        (*field->orientation &&
         json_object_set_new(json, "orientation", json_string(field->orientation))) ||
        (field->classes.count &&
         json_object_set_new(json, "classes", dpt_json_from_names(&field->classes))) ||
        (field->features.count &&
         json_object_set_new(json, "features", dpt_json_from_names(&field->features)))) {
        json_decref(json);
        return NULL;
    }
    return json;
}

json_t *dpt_schema_to_json(const dpt_schema *schema)
{
    json_t *fields = json_object();
    for (int i = 0; i < schema->count; i++) {
        if (json_object_set_new(fields, schema->fields[i].name,
                                dpt_field_to_json(&schema->fields[i]))) {
            json_decref(fields);
            return NULL;
        }
    }
    return json_pack("{sI sb sb so so}", "samples", (json_int_t)schema->samples, "scattered",
                     schema->scattered, "synthetic", schema->synthetic, "commands",
                     dpt_json_from_names(&schema->commands), "fields", fields);
}

static bool is_consistent(const dpt_field *field)
{
    int64_t width = dpt_shape_count(field->shape);
    bool has_one_axis = field->shape.axes == 1 && width <= INT32_MAX;
    return width > 0 && field->shape.axes < DPT_MOST_AXES && field->missing >= 0 &&
           (!field->scaled || (field->layout == DPT_DENSE && !field->classes.count &&
                               !dpt_dtype_is_float(field->dtype))) &&
           (field->layout != DPT_SPARSE || has_one_axis) &&
           (field->layout != DPT_TEXT || (field->dtype == DPT_U8 && field->shape.axes == 0)) &&
           (field->layout != DPT_MOLECULE || (field->dtype == DPT_U8 && has_one_axis &&
                                              width <= DPT_MOST_ATOMS && !field->features.count)) &&
           (!field->features.count || (has_one_axis && field->features.count == width)) &&
           (!field->classes.count ||
            (field->layout == DPT_DENSE && field->dtype == DPT_I64 && field->shape.axes == 0));
}

dpt_error *dpt_field_from_json(dpt_pool *pool, const char *name, const json_t *json,
                               dpt_field *field)
{
    const char *dtype;
    const char *layout;
    json_t *shape;
    json_int_t missing;
    DPT_TRY(dpt_json_unpack(json, "{ss so ss sI}", "dtype", &dtype, "shape", &shape, "layout",
                            &layout, "missing", &missing));
    *field = (dpt_field){
        .name = name, .missing = missing, .scaled = json_is_true(json_object_get(json, "scaled"))};
    const char *orientation = json_string_value(json_object_get(json, "orientation"));
    if (orientation && dpt_is_orientation(orientation)) {
        memcpy(field->orientation, orientation, sizeof field->orientation);
    }
    while (field->layout < DPT_LAYOUT_COUNT - 1 &&
           strcmp(layout, dpt_layout_names[field->layout]) != 0) {
        field->layout++;
    }
    DPT_TRY(dpt_json_to_shape(shape, &field->shape));
    DPT_TRY(dpt_json_to_names(pool, json_object_get(json, "classes"), &field->classes));
    DPT_TRY(dpt_json_to_names(pool, json_object_get(json, "features"), &field->features));
    if (strcmp(layout, dpt_layout_names[field->layout]) != 0 ||
        !dpt_dtype_from_name(dtype, &field->dtype) || !is_consistent(field)) {
        return dpt_fail("the description of field %s is damaged", name);
    }
    return NULL;
}

dpt_error *dpt_schema_from_json(dpt_pool *pool, const json_t *json, dpt_schema *schema)
{
    json_int_t samples;
    int synthetic;
    json_t *commands;
    json_t *fields;
    DPT_TRY(dpt_json_unpack(json, "{sI sb so so}", "samples", &samples, "synthetic", &synthetic,
                            "commands", &commands, "fields", &fields));
    *schema = (dpt_schema){.samples = samples,
                           .synthetic = synthetic,
                           .scattered = json_is_true(json_object_get(json, "scattered"))};
    DPT_TRY(dpt_json_to_names(pool, commands, &schema->commands));
    const char *name;
    json_t *description;
    json_object_foreach (fields, name, description) {
        dpt_field field;
        DPT_TRY(dpt_field_from_json(pool, name, description, &field));
        DPT_TRY(dpt_schema_add(pool, schema, field));
    }
    if (samples < 1 || samples > DPT_MOST_ELEMENTS || schema->count == 0) {
        return dpt_fail("it describes no samples or no fields");
    }
    return NULL;
}

dpt_error *dpt_cell_as_text(const dpt_field *field, dpt_cell cell, dpt_buffer *text)
{
    if (field->layout == DPT_TEXT) {
        return dpt_buffer_add(text, cell.values, (size_t)cell.count);
    }
    if (field->classes.count) {
        int64_t code = (int64_t)dpt_element(DPT_I64, cell.values, 0);
        return dpt_buffer_print(text, "%s", code < 0 ? "" : field->classes.items[code]);
    }
    DPT_TRY(dpt_csv_number(text, field->dtype, cell.values, 0));
    text->data[--text->size] = '\0'; /* its comma */
    return NULL;
}

static int64_t count_non_finite(const char *floats, int64_t count)
{
    const uint32_t exponent = UINT32_C(0xFF) << 23;
    int64_t found = 0;
    for (int64_t done = 0; done < count; done += INT32_MAX) {
        int32_t more = 0; /* as wide as a float, so that vectors stay full */
        int64_t end = dpt_min(count, done + INT32_MAX);
#pragma omp simd reduction(+ : more)
        for (int64_t i = done; i < end; i++) {
            uint32_t bits;
            memcpy(&bits, floats + i * (int64_t)sizeof bits, sizeof bits);
            more += (bits & exponent) == exponent;
        }
        found += more;
    }
    return found;
}

int64_t dpt_count_missing(const dpt_field *field, dpt_cell cell)
{
    enum { PIECE = 512 };
    if (field->classes.count) {
        return dpt_element(field->dtype, cell.values, 0) < 0;
    }
    if (field->dtype == DPT_F32) {
        return count_non_finite(cell.values, cell.count);
    }
    if (!dpt_dtype_is_float(field->dtype) && !cell.scaling) {
        return 0;
    }
    dpt_scaling scaling = dpt_cell_scaling(cell);
    double blank = isnan(scaling.fill) ? scaling.blank : NAN;
    bool may_lack = dpt_dtype_is_float(field->dtype) || !isnan(blank);
    int64_t missing = 0;
    double values[PIECE];
    for (int64_t done = 0; may_lack && done < cell.count; done += PIECE) {
        int64_t count = dpt_min(PIECE, cell.count - done);
        dpt_convert(DPT_F64, values, field->dtype,
                    (const char *)cell.values + (size_t)done * dpt_dtype_size(field->dtype), count);
        for (int64_t i = 0; i < count; i++) {
            missing += !isfinite(values[i]) || values[i] == blank;
        }
    }
    return missing;
}

dpt_scaling dpt_cell_scaling(dpt_cell cell)
{
    dpt_scaling scaling;
    memcpy(&scaling, cell.scaling ? cell.scaling : &dpt_unscaled, sizeof scaling);
    return scaling;
}

void dpt_unscale(dpt_dtype to, void *target, dpt_dtype from, dpt_cell cell)
{
    enum { PIECE = 512 };
    dpt_scaling scaling = dpt_cell_scaling(cell);
    double values[PIECE];
    for (int64_t done = 0; done < cell.count; done += PIECE) {
        int64_t count = dpt_min(PIECE, cell.count - done);
        dpt_convert(DPT_F64, values, from,
                    (const char *)cell.values + (size_t)done * dpt_dtype_size(from), count);
#pragma omp simd
        for (int64_t i = 0; i < count; i++) {
            values[i] = values[i] == scaling.blank ? scaling.fill
                                                   : values[i] * scaling.scale + scaling.offset;
        }
        dpt_convert(to, (char *)target + (size_t)done * dpt_dtype_size(to), DPT_F64, values, count);
    }
}

int dpt_body_axis(char direction)
{
    static const char directions[] = "RLAPSI";
    const char *found = direction ? strchr(directions, direction) : NULL;
    return found ? (int)(found - directions) / 2 : -1;
}

bool dpt_is_orientation(const char *text)
{
    unsigned seen = 0;
    for (int i = 0; i < 3 && text[i]; i++) {
        int axis = dpt_body_axis(text[i]);
        seen |= axis < 0 ? 0 : 1U << axis;
    }
    return seen == 7 && !text[3];
}
