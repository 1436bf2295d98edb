#include "format/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, LONGEST_TEXT = 1 << 20 };

/* Where the value of a key starts in the header's dictionary; empty if the key is absent. */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static dpt_error *parse_type(const char *text, dpt_npy *npy)
{
    if (*text == '[') {
        return dpt_fail("it holds records; save each field as an array of its own");
    }
    if (!*text || !strchr("<>|=", *text) || !text[1]) {
        return dpt_fail("its header names no element type");
    }
    npy->big_endian = *text == '>';
    char kind = text[1];
    long size = strtol(text + 2, NULL, 10);
    if (kind == 'O') {
        return dpt_fail("it holds pickled Python objects; save numbers, or text as astype(str)");
    }
    if ((kind == 'U' || kind == 'S') && size > 0 && size <= LONGEST_TEXT) {
        npy->dtype = kind == 'U' ? DPT_U32 : DPT_U8;
        npy->characters = size;
    } else if (!dpt_dtype_from_kind(kind, (size_t)size, &npy->dtype)) {
        return dpt_fail("its element type '%.*s' is not supported", (int)strcspn(text, "'\""),
                        text);
    }
    return NULL;
}

static dpt_error *parse_shape(const char *text, dpt_shape *shape)
{
    if (*text != '(') {
        return dpt_fail("its header has no shape");
    }
    /* Python 2 wrote an L after long integers. */
    for (text++; text += strspn(text, "L, "), *text != ')';) {
        if (!isdigit((unsigned char)*text) || shape->axes == DPT_MOST_AXES) {
            return dpt_fail("its shape is not a list of at most %d sizes", DPT_MOST_AXES);
        }
        char *end;
        shape->size[shape->axes++] = strtoll(text, &end, 10);
        text = end;
    }
    return dpt_shape_check(*shape);
}

dpt_error *dpt_npy_parse(dpt_bytes file, size_t file_size, dpt_npy *npy)
{
    DPT_SCOPED_POOL(scratch);
    *npy = (dpt_npy){0};
    if (file.size < MAGIC_SIZE + 6 || memcmp(file.data, magic, MAGIC_SIZE) != 0) {
        return dpt_fail("not a .npy file");
    }
    size_t length_size = file.data[MAGIC_SIZE] == 1 ? 2 : 4;
    size_t start = MAGIC_SIZE + 2 + length_size;
    uint32_t length = 0;
    memcpy(&length, file.data + MAGIC_SIZE + 2, length_size);
    if (length > file.size - start) {
        return dpt_fail("its header claims %" PRIu32 " bytes in a file of %zu", length, file_size);
    }
    npy->data_offset = start + length;

    char *header;
    DPT_TRY(dpt_format(scratch, &header, "%.*s", (int)length, (const char *)file.data + start));
    DPT_TRY(parse_type(value_of(header, "descr"), npy));
    DPT_TRY(parse_shape(value_of(header, "shape"), &npy->shape));
    const char *order = value_of(header, "fortran_order");
    npy->column_major = strncmp(order, "True", strlen("True")) == 0;
    if (!npy->column_major && strncmp(order, "False", strlen("False")) != 0) {
        return dpt_fail("its header names no order of the axes");
    }

    size_t element = dpt_dtype_size(npy->dtype) * (size_t)dpt_max(npy->characters, 1);
    size_t present = (file_size - npy->data_offset) / element;
    if (present < (size_t)dpt_shape_count(npy->shape)) {
        return dpt_fail("cut short: it holds %zu of %s values", present,
                        dpt_shape_phrase(npy->shape).text);
    }
    return NULL;
}

dpt_error *dpt_npy_header(dpt_buffer *header, dpt_dtype dtype, dpt_shape shape)
{
    DPT_SCOPED_POOL(scratch);
    size_t size = dpt_dtype_size(dtype);
    dpt_buffer text = {.pool = scratch};
    DPT_TRY(dpt_buffer_print(&text, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                             size == 1 ? '|' : '<', dpt_dtypes[dtype].kind, size));
    for (int axis = 0; axis < shape.axes; axis++) {
        DPT_TRY(dpt_buffer_print(&text, "%" PRId64 ",", shape.size[axis]));
    }
    size_t unpadded = MAGIC_SIZE + 4 + text.size + strlen(")}\n");
    DPT_TRY(dpt_buffer_print(&text, ")}%*s\n", (int)(dpt_align(unpadded) - unpadded), ""));
    uint8_t version_and_length[] = {1, 0, (uint8_t)text.size, (uint8_t)(text.size >> 8)};
    DPT_TRY(dpt_buffer_add(header, magic, MAGIC_SIZE));
    DPT_TRY(dpt_buffer_add(header, version_and_length, sizeof version_and_length));
    return dpt_buffer_add(header, text.data, text.size);
}
