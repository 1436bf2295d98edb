#include "import/entries.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct dpt_entry {
    int64_t place; /* row * columns + column */
    double value;
};

dpt_error *dpt_entries_open(dpt_pool *pool, int64_t rows, int64_t columns, dpt_dtype stored,
                            dpt_entries *entries, dpt_field *field)
{
    DPT_TRY(dpt_shape_check(DPT_SHAPE(rows, columns)));
    if (columns > INT32_MAX) {
        return dpt_fail("a sparse sample cannot have %" PRId64 " features", columns);
    }
    dpt_dtype dtype = stored == DPT_F64 ? DPT_F64 : DPT_F32;
    if (!dpt_dtype_is_float(stored)) {
        dtype = dpt_dtype_size(stored) < 4 || stored == DPT_I32 ? DPT_I32 : DPT_I64;
    }
    *entries = (dpt_entries){.pool = pool, .rows = rows, .columns = columns, .dtype = dtype};
    *field = (dpt_field){.layout = DPT_SPARSE, .dtype = dtype, .shape = DPT_SHAPE(columns)};
    DPT_TRY(dpt_pool_allocate(pool, &entries->values, (size_t)columns, sizeof(double)));
    return DPT_NEW(pool, entries->indices, columns);
}

dpt_error *dpt_entries_add(dpt_entries *entries, int64_t row, int64_t column, double value)
{
    if (row < 0 || row >= entries->rows || column < 0 || column >= entries->columns) {
        return dpt_fail("an entry lies outside its %" PRId64 " samples and %" PRId64 " features",
                        entries->rows, entries->columns);
    }
    DPT_TRY(DPT_RESERVE(entries->pool, entries->items, entries->count + 1));
    int64_t place = row * entries->columns + column;
    entries->sorted = entries->count == 0 ||
                      (entries->sorted && entries->items[entries->count - 1].place <= place);
    entries->items[entries->count++] = (struct dpt_entry){place, value};
    return NULL;
}

static int compare_places(const void *left, const void *right)
{
    const struct dpt_entry *a = left;
    const struct dpt_entry *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

static int64_t first_from(const dpt_entries *entries, int64_t place)
{
    int64_t low = 0;
    for (int64_t high = entries->count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (entries->items[middle].place < place) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static dpt_error *store(const dpt_entries *entries, int64_t index, double value)
{
    if (entries->dtype == DPT_F32) {
        ((float *)entries->values)[index] = (float)value;
    } else if (entries->dtype == DPT_F64) {
        ((double *)entries->values)[index] = value;
    } else if (value != floor(value) ||
               fabs(value) > (entries->dtype == DPT_I32 ? INT32_MAX : 0x1p53)) {
        return dpt_fail("it is a matrix of integers, but holds the value %g", value);
    } else if (entries->dtype == DPT_I32) {
        ((int32_t *)entries->values)[index] = (int32_t)value;
    } else {
        ((int64_t *)entries->values)[index] = (int64_t)value;
    }
    return NULL;
}

dpt_error *dpt_entries_row(dpt_entries *entries, int64_t row, dpt_cell *cell)
{
    if (entries->count && !entries->sorted) {
        qsort(entries->items, (size_t)entries->count, sizeof *entries->items, compare_places);
        entries->sorted = true;
    }
    *cell = (dpt_cell){entries->values, entries->indices, 0, NULL};
    int64_t end = first_from(entries, (row + 1) * entries->columns);
    for (int64_t i = first_from(entries, row * entries->columns); i < end;) {
        int64_t place = entries->items[i].place;
        double sum = 0;
        for (; i < end && entries->items[i].place == place; i++) {
            sum += entries->items[i].value;
        }
        entries->indices[cell->count] = (int32_t)(place - row * entries->columns);
        DPT_TRY(store(entries, cell->count++, sum));
    }
    return NULL;
}
