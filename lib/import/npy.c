/* NumPy's .npy files, in either byte order and either axis order. */
#include "format/npy.h"
#include "base/file.h"
#include "import/source.h"

#include <string.h>

struct array {
    dpt_npy header;
    const uint8_t *data;
    uint8_t *sample, *text;
};

static void gather_column_major(const struct array *array, int64_t sample, int64_t count,
                                size_t size)
{
    const dpt_shape *shape = &array->header.shape;
    for (int64_t i = 0; i < count; i++) {
        int64_t stored = 0;
        int64_t rest = i;
        for (int axis = shape->axes - 1; axis > 0; axis--) {
            stored = stored * shape->size[axis] + rest % shape->size[axis];
            rest /= shape->size[axis];
        }
        memcpy(array->sample + (size_t)i * size,
               array->data + (size_t)(stored * shape->size[0] + sample) * size, size);
    }
}

static int64_t encode_utf8(uint32_t point, uint8_t *text)
{
    int extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    for (int i = extra; i > 0; i--, point >>= 6) {
        text[i] = (uint8_t)(0x80 | (point & 0x3F));
    }
    text[0] = (uint8_t)(leads[extra] | point);
    return extra + 1;
}

static dpt_cell decode_text(const struct array *array)
{
    dpt_cell cell = {.values = array->text};
    for (int64_t i = 0; i < array->header.characters; i++) {
        uint32_t point = (uint32_t)dpt_element(array->header.dtype, array->sample, i);
        if (point == 0) {
            break;
        }
        if (array->header.dtype == DPT_U8) {
            array->text[cell.count++] = (uint8_t)point;
        } else {
            cell.count += encode_utf8(point, array->text + cell.count);
        }
    }
    return cell;
}

static dpt_error *read_sample(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    const struct array *array = source->state;
    const dpt_npy *header = &array->header;
    int64_t count = header->characters ? header->characters : dpt_shape_count(source->field.shape);
    size_t size = dpt_dtype_size(header->dtype);
    if (header->column_major && !header->characters) {
        gather_column_major(array, sample, count, size);
    } else {
        memcpy(array->sample, array->data + (size_t)(sample * count) * size, (size_t)count * size);
    }
    if (header->big_endian) {
        dpt_swap_bytes(array->sample, size, count);
    }
    *cell = header->characters ? decode_text(array)
                               : (dpt_cell){.values = array->sample, .count = count};
    return NULL;
}

dpt_error *dpt_npy_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    if (request.part) {
        return dpt_fail("a .npy file has one array and no parts; leave out ':%s'", request.part);
    }
    struct array *array;
    dpt_bytes file;
    DPT_TRY(DPT_NEW(pool, array, 1));
    DPT_TRY(dpt_file_map(pool, request.path, &file));
    DPT_TRY(dpt_npy_parse(file, &array->header));
    const dpt_npy *header = &array->header;
    if (header->shape.axes == 0) {
        return dpt_fail("it holds a single value, but the first axis must count samples");
    }
    dpt_field field = {.dtype = header->dtype, .shape = dpt_shape_drop_first(header->shape)};
    int64_t count = header->shape.size[0] ? dpt_shape_count(field.shape) : 0;
    if (header->characters) {
        if (count > 1) {
            return dpt_fail("it holds several texts per sample, but a field takes one");
        }
        field = (dpt_field){.layout = DPT_TEXT, .dtype = DPT_U8};
        count = header->characters;
        DPT_TRY(DPT_NEW(pool, array->text, 4 * count));
    }
    array->data = file.data + header->data_offset;
    *source = (dpt_source){field, header->shape.size[0], read_sample, array};
    return DPT_NEW(pool, array->sample, (size_t)count * dpt_dtype_size(header->dtype));
}
