/* Sparse matrices in HDF5. Rows of samples are streamed; the other layout is turned in memory. */
#include "import/entries.h"
#include "import/h5.h"
#include "job/signals.h"

#include <inttypes.h>
#include <string.h>

struct matrix {
    dpt_source data, indices, pointers;
    bool by_sample;
    dpt_entries entries;
};

static dpt_error *number_at(dpt_source *array, int64_t position, double *number)
{
    dpt_cell cell;
    DPT_TRY(array->read(array, position, &cell));
    *number = dpt_element(array->field.dtype, cell.values, 0);
    return NULL;
}

/* -1 for what cannot be a position. */
static dpt_error *position_at(dpt_source *array, int64_t position, int64_t *found)
{
    double number;
    DPT_TRY(number_at(array, position, &number));
    *found = number >= 0 && number < 0x1p53 ? (int64_t)number : -1;
    return NULL;
}

/* Adds one compressed row or column. */
static dpt_error *add_line(struct matrix *matrix, int64_t line)
{
    int64_t first;
    int64_t end;
    DPT_TRY(dpt_check_not_stopped());
    DPT_TRY(position_at(&matrix->pointers, line, &first));
    DPT_TRY(position_at(&matrix->pointers, line + 1, &end));
    int64_t total = matrix->data.samples;
    if (first < 0 || end < first || end > total || (line == 0 && first != 0) ||
        (line + 2 == matrix->pointers.samples && end != total)) {
        return dpt_fail("indptr is damaged or has overflowed at position %" PRId64
                        "; it must rise from 0 to %" PRId64,
                        line + 1, total);
    }
    for (int64_t i = first; i < end; i++) {
        int64_t index;
        double value;
        DPT_TRY(position_at(&matrix->indices, i, &index));
        DPT_TRY(number_at(&matrix->data, i, &value));
        DPT_TRY(dpt_entries_add(&matrix->entries, matrix->by_sample ? line : index,
                                matrix->by_sample ? index : line, value));
    }
    return NULL;
}

static dpt_error *read_sample(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    struct matrix *matrix = source->state;
    if (matrix->by_sample) {
        matrix->entries.count = 0;
        DPT_TRY(add_line(matrix, sample));
    }
    return dpt_entries_row(&matrix->entries, sample, cell);
}

bool dpt_h5_is_sparse(hid_t parent, const char *path)
{
    hid_t group = H5Gopen2(parent, path, H5P_DEFAULT);
    if (group < 0) {
        return false;
    }
    bool sparse =
        dpt_h5_kind(group, "indptr") == H5I_DATASET && dpt_h5_kind(group, "indices") == H5I_DATASET;
    H5Gclose(group);
    return sparse;
}

static dpt_error *open_numbers(dpt_pool *pool, hid_t group, const char *name, dpt_source *array)
{
    DPT_TRY(dpt_h5_array(pool, group, name, array));
    if (array->field.layout != DPT_DENSE || array->field.shape.axes > 0) {
        return dpt_fail("%s is not a list of numbers", name);
    }
    return NULL;
}

/* Gives samples and features. */
static dpt_error *read_layout(dpt_pool *pool, hid_t group, int64_t shape[2], bool *by_sample)
{
    if (dpt_h5_pair_attribute(group, "shape", shape) ||
        dpt_h5_pair_attribute(group, "h5sparse_shape", shape)) {
        dpt_phrase encoding = dpt_h5_text_attribute(group, "encoding-type");
        encoding = encoding.text[0] ? encoding : dpt_h5_text_attribute(group, "h5sparse_format");
        *by_sample = strncmp(encoding.text, "csr", 3) == 0;
        return *by_sample || strncmp(encoding.text, "csc", 3) == 0
                   ? NULL
                   : dpt_fail("it says neither CSR nor CSC");
    }
    /* 10x stores genes by cells in compressed columns, which are rows of cells. */
    dpt_source sizes;
    DPT_TRY(open_numbers(pool, group, "shape", &sizes));
    if (sizes.samples != 2) {
        return dpt_fail("its shape is not two sizes");
    }
    *by_sample = true;
    DPT_TRY(position_at(&sizes, 0, &shape[1]));
    return position_at(&sizes, 1, &shape[0]);
}

dpt_error *dpt_h5_sparse(dpt_pool *pool, hid_t group, dpt_source *source)
{
    struct matrix *matrix;
    int64_t shape[2] = {0};
    DPT_TRY(DPT_NEW(pool, matrix, 1));
    DPT_TRY(read_layout(pool, group, shape, &matrix->by_sample));
    DPT_TRY(open_numbers(pool, group, "data", &matrix->data));
    DPT_TRY(open_numbers(pool, group, "indices", &matrix->indices));
    DPT_TRY(open_numbers(pool, group, "indptr", &matrix->pointers));
    int64_t lines = shape[!matrix->by_sample];
    if (matrix->pointers.samples - 1 != lines || matrix->indices.samples != matrix->data.samples) {
        return dpt_fail("the lengths of data, indices and indptr do not fit its shape of %" PRId64
                        " x %" PRId64,
                        shape[0], shape[1]);
    }
    *source = (dpt_source){.samples = shape[0], .read = read_sample, .state = matrix};
    DPT_TRY(dpt_entries_open(pool, shape[0], shape[1], matrix->data.field.dtype, &matrix->entries,
                             &source->field));
    for (int64_t line = 0; !matrix->by_sample && line < lines; line++) {
        DPT_TRY(add_line(matrix, line));
    }
    return NULL;
}
