/* safetensors files in memory: a header's length, the JSON header, then the arrays. */
#ifndef DPT_FORMAT_SAFETENSORS_H
#define DPT_FORMAT_SAFETENSORS_H

#include "base/dtype.h"
#include "format/json.h"

typedef struct dpt_array {
    const char *name;
    dpt_dtype dtype;
    dpt_shape shape;
    const void *data; /* may be unaligned */
    size_t offset;    /* from the start of the file */
} dpt_array;

typedef struct dpt_safetensors {
    dpt_array *arrays; /* in the order of their data */
    int count;
    json_t *metadata; /* an object of strings, or NULL */
    size_t size;      /* of the whole file */
} dpt_safetensors;

static inline size_t dpt_array_bytes(const dpt_array *array)
{
    return (size_t)dpt_shape_count(array->shape) * dpt_dtype_size(array->dtype);
}

/* Appends an array. Its name and data must outlive the file. */
DPT_CHECKED dpt_error *dpt_safetensors_add(dpt_pool *pool, dpt_safetensors *file, dpt_array array);
const dpt_array *dpt_safetensors_find(const dpt_safetensors *file, const char *name);
/* Finds the array with the name, type and shape of `wanted`, or fails. */
DPT_CHECKED dpt_error *dpt_safetensors_require(const dpt_safetensors *file, const dpt_array *wanted,
                                               const dpt_array **found);

/* Sets the offsets and the size, and gives what precedes the first array. */
DPT_CHECKED dpt_error *dpt_safetensors_header(dpt_pool *pool, dpt_safetensors *file,
                                              dpt_buffer *header);
/* Assembles the whole file. Arrays without data are left for the caller to fill. */
DPT_CHECKED dpt_error *dpt_safetensors_build(dpt_pool *pool, dpt_safetensors *file,
                                             uint8_t **image);
/* The same in a room, which may have been used: arrays without data are not zeroed. */
DPT_CHECKED dpt_error *dpt_safetensors_build_in(dpt_room *room, dpt_safetensors *file);

/* The header's length comes before it. */
enum { DPT_SAFETENSORS_PREFIX = 8 };
/* The size of the prefix and the header together. */
DPT_CHECKED dpt_error *dpt_safetensors_header_size(const uint8_t *prefix, size_t *size);
/* Describes the arrays, without their data, from the start of a plain file. */
DPT_CHECKED dpt_error *dpt_safetensors_parse_header(dpt_pool *pool, dpt_bytes start,
                                                    dpt_safetensors *file);

/* Reads a whole file, which may be gzip-compressed. A plain one must outlive its arrays. */
DPT_CHECKED dpt_error *dpt_safetensors_unpack(dpt_pool *pool, dpt_bytes stored,
                                              dpt_safetensors *file);
/* The same without the arrays' data, so that little needs unpacking. */
DPT_CHECKED dpt_error *dpt_safetensors_peek(dpt_pool *pool, dpt_bytes stored,
                                            dpt_safetensors *file);

#endif
