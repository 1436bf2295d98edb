#include "format/safetensors.h"

#include "format/gzip.h"

#include <stdlib.h>
#include <string.h>

/* The reference implementation's limit. */
enum { LARGEST_HEADER = 100000000 };
enum { PREFIX = DPT_SAFETENSORS_PREFIX };

static const char metadata_key[] = "__metadata__";

dpt_error *dpt_safetensors_add(dpt_pool *pool, dpt_safetensors *file, dpt_array array)
{
    DPT_TRY(DPT_RESERVE(pool, file->arrays, file->count + 1));
    file->arrays[file->count++] = array;
    return NULL;
}

const dpt_array *dpt_safetensors_find(const dpt_safetensors *file, const char *name)
{
    for (int i = 0; i < file->count; i++) {
        if (strcmp(file->arrays[i].name, name) == 0) {
            return &file->arrays[i];
        }
    }
    return NULL;
}

dpt_error *dpt_safetensors_require(const dpt_safetensors *file, const dpt_array *wanted,
                                   const dpt_array **found)
{
    *found = dpt_safetensors_find(file, wanted->name);
    if (!*found || (*found)->dtype != wanted->dtype ||
        !dpt_shape_equal((*found)->shape, wanted->shape)) {
        return dpt_fail("it lacks the tensor %s of type %s and shape %s", wanted->name,
                        dpt_dtypes[wanted->dtype].name, dpt_shape_phrase(wanted->shape).text);
    }
    return NULL;
}

dpt_error *dpt_safetensors_header(dpt_pool *pool, dpt_safetensors *file, dpt_buffer *header)
{
    DPT_SCOPED_POOL(scratch);
    json_t *root;
    DPT_TRY(dpt_json_pack(scratch, &root, "{sO*}", metadata_key, file->metadata));
    size_t end = 0;
    for (int i = 0; i < file->count; i++) {
        dpt_array *array = &file->arrays[i];
        if (json_object_get(root, array->name)) {
            return dpt_fail("two tensors are named %s", array->name);
        }
        array->offset = end;
        end += dpt_array_bytes(array);
        DPT_TRY(dpt_json_set(root, array->name,
                             json_pack("{ss so s[II]}", "dtype", dpt_dtypes[array->dtype].name,
                                       "shape", dpt_json_from_shape(array->shape), "data_offsets",
                                       (json_int_t)array->offset, (json_int_t)end)));
    }
    uint64_t length = 0;
    *header = (dpt_buffer){.pool = pool};
    DPT_TRY(dpt_buffer_add(header, &length, sizeof length));
    DPT_TRY(dpt_json_print(header, root, JSON_COMPACT));
    DPT_TRY(dpt_buffer_print(header, "%*s", (int)(-header->size % 8), ""));
    length = header->size - sizeof length;
    if (length > LARGEST_HEADER) {
        return dpt_fail("the safetensors header would be larger than 100 MB");
    }
    memcpy(header->data, &length, sizeof length);
    for (int i = 0; i < file->count; i++) {
        file->arrays[i].offset += header->size;
    }
    file->size = header->size + end;
    return NULL;
}

static void fill(const dpt_safetensors *file, const dpt_buffer *header, uint8_t *image)
{
    memcpy(image, header->data, header->size);
    for (int i = 0; i < file->count; i++) {
        const dpt_array *array = &file->arrays[i];
        if (array->data) {
            memcpy(image + array->offset, array->data, dpt_array_bytes(array));
        }
    }
}

dpt_error *dpt_safetensors_build(dpt_pool *pool, dpt_safetensors *file, uint8_t **image)
{
    DPT_SCOPED_POOL(scratch);
    dpt_buffer header;
    DPT_TRY(dpt_safetensors_header(scratch, file, &header));
    DPT_TRY(dpt_pool_pages(pool, image, file->size));
    fill(file, &header, *image);
    return NULL;
}

dpt_error *dpt_safetensors_build_in(dpt_room *room, dpt_safetensors *file)
{
    DPT_SCOPED_POOL(scratch);
    dpt_buffer header;
    DPT_TRY(dpt_safetensors_header(scratch, file, &header));
    /* With some to spare, as the next file may be a little larger. */
    DPT_TRY(file->size > room->size ? dpt_room_fit(room, file->size + file->size / 8) : NULL);
    fill(file, &header, room->data);
    return NULL;
}

dpt_error *dpt_safetensors_header_size(const uint8_t *prefix, size_t *size)
{
    uint64_t length;
    memcpy(&length, prefix, sizeof length);
    if (length < 2 || length > LARGEST_HEADER) {
        return dpt_fail("not a safetensors file");
    }
    *size = PREFIX + length;
    return NULL;
}

static dpt_error *parse_array(const json_t *entry, size_t header_size, dpt_array *array)
{
    const char *dtype;
    json_t *shape;
    json_int_t begin;
    json_int_t end;
    DPT_TRY(dpt_json_unpack(entry, "{ss so s[II]}", "dtype", &dtype, "shape", &shape,
                            "data_offsets", &begin, &end));
    if (!dpt_dtype_from_name(dtype, &array->dtype)) {
        return dpt_fail("the type %s is not supported", dtype);
    }
    DPT_TRY(dpt_json_to_shape(shape, &array->shape));
    if (begin < 0 || end < begin || (size_t)(end - begin) != dpt_array_bytes(array)) {
        return dpt_fail("its offsets do not fit its shape");
    }
    array->offset = header_size + (size_t)begin;
    return NULL;
}

static int compare_places(const void *left, const void *right)
{
    const dpt_array *a = left;
    const dpt_array *b = right;
    if (a->offset != b->offset) {
        return a->offset < b->offset ? -1 : 1;
    }
    return (dpt_array_bytes(a) > 0) - (dpt_array_bytes(b) > 0);
}

dpt_error *dpt_safetensors_parse_header(dpt_pool *pool, dpt_bytes start, dpt_safetensors *file)
{
    *file = (dpt_safetensors){0};
    if (start.size <= PREFIX || start.data[PREFIX] != '{') {
        return dpt_fail("not a safetensors file");
    }
    size_t header_size = 0;
    DPT_TRY(dpt_safetensors_header_size(start.data, &header_size));
    if (header_size > start.size) {
        return dpt_fail("cut short within its header");
    }
    json_t *root;
    dpt_bytes text = {start.data + PREFIX, header_size - PREFIX};
    DPT_TRY(dpt_json_parse(pool, text, &root));
    DPT_TRY(DPT_NEW(pool, file->arrays, json_object_size(root)));
    const char *name;
    json_t *entry;
    json_object_foreach (root, name, entry) {
        if (strcmp(name, metadata_key) == 0) {
            file->metadata = entry;
            continue;
        }
        dpt_array *array = &file->arrays[file->count++];
        array->name = name;
        DPT_TRY(dpt_context(parse_array(entry, header_size, array), "tensor %s", name));
    }
    qsort(file->arrays, (size_t)file->count, sizeof *file->arrays, compare_places);
    file->size = header_size;
    for (int i = 0; i < file->count; i++) {
        if (file->arrays[i].offset != file->size) {
            return dpt_fail("tensor %s overlaps another or follows a hole", file->arrays[i].name);
        }
        file->size += dpt_array_bytes(&file->arrays[i]);
    }
    return NULL;
}

static dpt_error *attach(dpt_safetensors *file, dpt_bytes image)
{
    if (image.size != file->size) {
        return dpt_fail("%s: it has %zu bytes where its header says %zu",
                        image.size < file->size ? "cut short" : "damaged", image.size, file->size);
    }
    for (int i = 0; i < file->count; i++) {
        file->arrays[i].data = image.data + file->arrays[i].offset;
    }
    return NULL;
}

static dpt_error *gunzip_header(dpt_pool *pool, dpt_gunzip *reader, dpt_bytes *header)
{
    uint8_t prefix[PREFIX];
    uint8_t *whole;
    DPT_TRY(dpt_gunzip_read(reader, prefix, PREFIX));
    DPT_TRY(dpt_safetensors_header_size(prefix, &header->size));
    DPT_TRY(dpt_gunzip_expect(reader, header->size));
    DPT_TRY(DPT_NEW(pool, whole, header->size));
    memcpy(whole, prefix, PREFIX);
    header->data = whole;
    return dpt_gunzip_read(reader, whole + PREFIX, header->size - PREFIX);
}

static dpt_error *read_file(dpt_pool *pool, dpt_bytes stored, bool with_data, dpt_safetensors *file)
{
    DPT_SCOPED_POOL(scratch);
    /* A plain file starts with gzip's mark if its header happens to have that length. */
    if (!dpt_is_gzip(stored) || (stored.size > PREFIX && stored.data[PREFIX] == '{')) {
        DPT_TRY(dpt_safetensors_parse_header(pool, stored, file));
        return attach(file, stored);
    }
    dpt_gunzip *reader;
    dpt_bytes header = {0};
    DPT_TRY(dpt_gunzip_open(scratch, stored, &reader));
    DPT_TRY(gunzip_header(scratch, reader, &header));
    DPT_TRY(dpt_safetensors_parse_header(pool, header, file));
    if (!with_data) {
        return NULL;
    }
    uint8_t *image;
    DPT_TRY(dpt_gunzip_expect(reader, file->size));
    DPT_TRY(dpt_pool_pages(pool, &image, file->size));
    DPT_TRY(dpt_gunzip_read(reader, image + header.size, file->size - header.size));
    DPT_TRY(dpt_gunzip_finish(reader));
    return attach(file, (dpt_bytes){image, file->size});
}

dpt_error *dpt_safetensors_unpack(dpt_pool *pool, dpt_bytes stored, dpt_safetensors *file)
{
    return read_file(pool, stored, true, file);
}

dpt_error *dpt_safetensors_peek(dpt_pool *pool, dpt_bytes stored, dpt_safetensors *file)
{
    return read_file(pool, stored, false, file);
}
