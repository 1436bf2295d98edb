#include "data/shard.h"

#include "data/molecule.h"
#include "format/gzip.h"
#include "format/safetensors.h"

#include <omp.h>
#include <string.h>

static bool has_part(const dpt_field *field, int part)
{
    if (part == DPT_SCALING) {
        return field->scaled;
    }
    return part == DPT_VALUES || field->layout == DPT_SPARSE ||
           (field->layout != DPT_DENSE && part == DPT_OFFSETS);
}

/* The tensor that holds a part, for a shard with this many samples and stored values. */
static dpt_error *describe(dpt_pool *pool, const dpt_field *field, int part, int64_t samples,
                           int64_t values, dpt_array *array)
{
    static const char *const suffixes[DPT_PART_COUNT] = {".values", ".indices", ".offsets",
                                                         ".scaling"};
    if (field->layout == DPT_DENSE && part == DPT_VALUES) {
        *array = (dpt_array){.name = field->name,
                             .dtype = field->dtype,
                             .shape = dpt_shape_prepend(samples, field->shape)};
        return NULL;
    }
    char *name;
    DPT_TRY(dpt_format(pool, &name, "%s%s", field->name, suffixes[part]));
    const dpt_dtype dtypes[DPT_PART_COUNT] = {field->dtype, DPT_I32, DPT_I64, DPT_F64};
    const dpt_shape shapes[DPT_PART_COUNT] = {DPT_SHAPE(values), DPT_SHAPE(values),
                                              DPT_SHAPE(samples + 1), DPT_SHAPE(samples, 4)};
    *array = (dpt_array){.name = name, .dtype = dtypes[part], .shape = shapes[part]};
    return NULL;
}

static int64_t integer_at(const uint8_t *array, int64_t index)
{
    int64_t value;
    memcpy(&value, array + (size_t)index * sizeof value, sizeof value);
    return value;
}

dpt_cell dpt_shard_cell(const dpt_shard *shard, int field, int64_t sample)
{
    const dpt_field *about = &shard->schema->fields[field];
    const uint8_t *const *parts = shard->parts[field];
    int64_t count = dpt_shape_count(about->shape);
    int64_t first = sample * count;
    if (parts[DPT_OFFSETS]) {
        first = integer_at(parts[DPT_OFFSETS], sample);
        count = integer_at(parts[DPT_OFFSETS], sample + 1) - first;
    }
    return (dpt_cell){
        parts[DPT_VALUES] + (size_t)first * dpt_dtype_size(about->dtype),
        parts[DPT_INDICES] ? parts[DPT_INDICES] + (size_t)first * sizeof(int32_t) : NULL, count,
        parts[DPT_SCALING] ? parts[DPT_SCALING] + (size_t)sample * sizeof(dpt_scaling) : NULL};
}

static bool offsets_ascend(const uint8_t *offsets, int64_t samples, int64_t longest)
{
    for (int64_t i = 0; i < samples; i++) {
        int64_t next = integer_at(offsets, i + 1);
        if (next < integer_at(offsets, i) || next - integer_at(offsets, i) > longest) {
            return false;
        }
    }
    return true;
}

/* Whether every number that is used as a position is one. */
static bool positions_fit(const dpt_field *field, const uint8_t *const *parts, int64_t samples,
                          int64_t values)
{
    int64_t width = dpt_shape_count(field->shape);
    if (parts[DPT_OFFSETS] &&
        (integer_at(parts[DPT_OFFSETS], 0) != 0 ||
         !offsets_ascend(parts[DPT_OFFSETS], samples, parts[DPT_INDICES] ? width : INT64_MAX))) {
        return false;
    }
    bool fit = true;
    for (int64_t i = 0; parts[DPT_INDICES] && i < values; i++) {
        uint32_t index;
        memcpy(&index, parts[DPT_INDICES] + (size_t)i * sizeof index, sizeof index);
        fit &= index < width;
    }
    for (int64_t i = 0; field->classes.count && i < samples; i++) {
        fit &= integer_at(parts[DPT_VALUES], i) >= -1 &&
               integer_at(parts[DPT_VALUES], i) < field->classes.count;
    }
    return fit;
}

static dpt_error *find_parts(const dpt_safetensors *file, const dpt_field *field, int64_t samples,
                             const uint8_t **parts)
{
    DPT_SCOPED_POOL(scratch);
    int64_t values = 0;
    for (int part = DPT_PART_COUNT - 1; part >= DPT_VALUES; part--) {
        if (!has_part(field, part)) {
            continue;
        }
        dpt_array expected;
        DPT_TRY(describe(scratch, field, part, samples, values, &expected));
        const dpt_array *array;
        DPT_TRY(dpt_safetensors_require(file, &expected, &array));
        parts[part] = array->data;
        if (part == DPT_OFFSETS) {
            values = integer_at(array->data, samples);
        }
    }
    return positions_fit(field, parts, samples, values)
               ? NULL
               : dpt_fail("field %s has a position out of range", field->name);
}

static dpt_error *check_molecules(const dpt_shard *shard, int field)
{
    const dpt_field *about = &shard->schema->fields[field];
    for (int64_t i = 0; about->layout == DPT_MOLECULE && i < shard->samples; i++) {
        if (!dpt_molecule_is_sound(dpt_shard_cell(shard, field, i), about->shape.size[0])) {
            return dpt_fail("field %s has a damaged molecule", about->name);
        }
    }
    return NULL;
}

dpt_error *dpt_shard_parse(dpt_pool *pool, const dpt_schema *schema, int64_t samples,
                           dpt_bytes file, dpt_shard *shard)
{
    dpt_safetensors tensors;
    DPT_TRY(dpt_safetensors_unpack(pool, file, &tensors));
    dpt_shard parsed = {.schema = schema, .samples = samples};
    DPT_TRY(DPT_NEW(pool, parsed.parts, schema->count));
    for (int i = 0; i < schema->count; i++) {
        DPT_TRY(find_parts(&tensors, &schema->fields[i], samples, parsed.parts[i]));
        DPT_TRY(check_molecules(&parsed, i));
    }
    *shard = parsed;
    return NULL;
}

static dpt_error *empty(dpt_shard_builder *builder)
{
    builder->samples = 0;
    builder->bytes = 0;
    for (int i = 0; i < builder->schema->count; i++) {
        for (int part = 0; part < DPT_PART_COUNT; part++) {
            builder->parts[i][part].size = 0;
        }
        DPT_TRY(dpt_buffer_add(&builder->parts[i][DPT_OFFSETS], &(int64_t){0}, sizeof(int64_t)));
    }
    return NULL;
}

dpt_error *dpt_shard_builder_open(dpt_pool *pool, const dpt_schema *schema,
                                  dpt_shard_builder *builder)
{
    *builder = (dpt_shard_builder){.schema = schema};
    DPT_TRY(DPT_NEW(pool, builder->parts, schema->count));
    for (int i = 0; i < schema->count; i++) {
        for (int part = 0; part < DPT_PART_COUNT; part++) {
            builder->parts[i][part].pool = pool;
        }
    }
    return empty(builder);
}

static int64_t values_held(const dpt_shard_builder *builder, int field)
{
    return (int64_t)(builder->parts[field][DPT_VALUES].size /
                     dpt_dtype_size(builder->schema->fields[field].dtype));
}

dpt_error *dpt_shard_builder_add(dpt_shard_builder *builder, const dpt_cell *cells)
{
    for (int i = 0; i < builder->schema->count; i++) {
        const dpt_field *field = &builder->schema->fields[i];
        int64_t end = values_held(builder, i) + cells[i].count;
        size_t count = (size_t)cells[i].count;
        const dpt_bytes pieces[DPT_PART_COUNT] = {
            {cells[i].values, count * dpt_dtype_size(field->dtype)},
            {cells[i].indices, count * sizeof(int32_t)},
            {(const uint8_t *)&end, sizeof end},
            {cells[i].scaling, sizeof(dpt_scaling)},
        };
        for (int part = 0; part < DPT_PART_COUNT; part++) {
            if (has_part(field, part)) {
                DPT_TRY(
                    dpt_buffer_add(&builder->parts[i][part], pieces[part].data, pieces[part].size));
                builder->bytes += (int64_t)pieces[part].size;
            }
        }
    }
    builder->samples++;
    return NULL;
}

static dpt_error *collect(void *buffer, const void *data, size_t size)
{
    return dpt_buffer_add(buffer, data, size);
}

dpt_error *dpt_shard_builder_finish(dpt_pool *pool, dpt_shard_builder *builder, bool gzip,
                                    dpt_bytes *file)
{
    dpt_safetensors tensors = {0};
    /* Widest elements first, so that every tensor is aligned. */
    for (size_t size = 8; size; size /= 2) {
        for (int i = 0; i < builder->schema->count * DPT_PART_COUNT; i++) {
            int field = i / DPT_PART_COUNT;
            int part = i % DPT_PART_COUNT;
            dpt_array array;
            DPT_TRY(describe(pool, &builder->schema->fields[field], part, builder->samples,
                             values_held(builder, field), &array));
            array.data = builder->parts[field][part].data;
            if (has_part(&builder->schema->fields[field], part) &&
                dpt_dtype_size(array.dtype) == size) {
                DPT_TRY(dpt_safetensors_add(pool, &tensors, array));
            }
        }
    }
    uint8_t *image;
    DPT_TRY(dpt_safetensors_build(pool, &tensors, &image));
    *file = (dpt_bytes){image, tensors.size};
    if (gzip) {
        dpt_buffer packed = {.pool = pool};
        DPT_TRY(dpt_gzip(*file, DPT_COMPRESS_SMALL, omp_get_max_threads(), collect, &packed));
        *file = dpt_buffer_bytes(&packed);
    }
    return empty(builder);
}
