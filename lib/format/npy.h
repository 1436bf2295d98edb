/* The header of NumPy's .npy files. */
#ifndef DPT_FORMAT_NPY_H
#define DPT_FORMAT_NPY_H

#include "base/dtype.h"
#include "base/pool.h"
#include "base/shape.h"

typedef struct dpt_npy {
    dpt_shape shape;
    dpt_dtype dtype;    /* of text: U8 for bytes, U32 for code points */
    int64_t characters; /* of each text, or 0 for numbers */
    bool big_endian, column_major;
    size_t data_offset;
} dpt_npy;

enum { DPT_NPY_LONGEST_HEADER = 1 << 16 };

/* Reads the header from the start of a file of this size, and checks that the data is all there. */
DPT_CHECKED dpt_error *dpt_npy_parse(dpt_bytes file, size_t file_size, dpt_npy *npy);

/* Appends the header of a row-major, little-endian array of numbers. */
DPT_CHECKED dpt_error *dpt_npy_header(dpt_buffer *header, dpt_dtype dtype, dpt_shape shape);

#endif
