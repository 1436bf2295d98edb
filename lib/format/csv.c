#include "format/csv.h"

#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_formula(const char *text, size_t size)
{
    if (size < 2 || !text[0] || !strchr("=+-@\t\r", text[0])) {
        return false;
    }
    double number;
    dpt_phrase whole = dpt_phrase_of("%.*s", (int)dpt_min((int64_t)size, 64), text);
    return size > 64 || !dpt_parse_real(whole.text, &number) || !isfinite(number);
}

dpt_error *dpt_csv_text(dpt_buffer *row, const char *text, size_t size)
{
    bool quoted = size && (text[0] == ' ' || text[size - 1] == ' ');
    for (size_t i = 0; i < size; i++) {
        quoted |= strchr(",;\"\t\r\n", text[i]) != NULL;
    }
    DPT_TRY(dpt_buffer_add(row, "\"", quoted));
    DPT_TRY(dpt_buffer_add(row, "'", is_formula(text, size)));
    for (size_t i = 0; i < size; i++) {
        DPT_TRY(text[i] == '"' ? dpt_buffer_add(row, "\"\"", 2) : dpt_buffer_add(row, text + i, 1));
    }
    return quoted ? dpt_buffer_add(row, "\",", 2) : dpt_buffer_add(row, ",", 1);
}

dpt_error *dpt_csv_number(dpt_buffer *row, dpt_dtype dtype, const void *array, int64_t index)
{
    if (dpt_dtype_is_float(dtype)) {
        double value = dpt_element(dtype, array, index);
        return dpt_buffer_print(row, "%s,",
                                isnan(value) ? "" : dpt_real_phrase(value, dtype != DPT_F64).text);
    }
    int64_t value;
    dpt_convert(DPT_I64, &value, dtype, (const char *)array + (size_t)index * dpt_dtype_size(dtype),
                1);
    return dtype == DPT_U64 ? dpt_buffer_print(row, "%" PRIu64 ",", (uint64_t)value)
                            : dpt_buffer_print(row, "%" PRId64 ",", value);
}

dpt_error *dpt_csv_end(dpt_buffer *row, dpt_draft *file)
{
    size_t size = row->size ? row->size - 1 : 0;
    row->size = 0;
    /* Readers skip a blank row, so one of empty cells starts with quotes. */
    DPT_TRY(size && strspn(row->data, ",") <= size ? NULL : dpt_draft_write(file, "\"\"", 2));
    DPT_TRY(dpt_draft_write(file, row->data, size));
    return dpt_draft_write(file, "\n", 1);
}
