#include "import/pairing.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

/* Gives no samples where the files lack the aspect. */
static dpt_error *open_aspect(dpt_pool *pool, const dpt_input *named, dpt_aspect aspect,
                              dpt_input *input)
{
    DPT_TRY(dpt_input_open(pool, aspect == DPT_TIMES ? "time" : "id", named->options, input));
    return dpt_input_add_aspect(input, named, aspect);
}

static dpt_error *read_names(dpt_pool *pool, const dpt_input *named, dpt_aspect aspect,
                             dpt_names *names)
{
    DPT_SCOPED_POOL(scratch);
    dpt_input input;
    DPT_TRY(open_aspect(scratch, named, aspect, &input));
    for (int64_t i = 0; i < input.samples; i++) {
        dpt_cell cell;
        DPT_TRY(dpt_input_next(&input, &cell));
        DPT_TRY(dpt_names_add(pool, names, cell.values, (size_t)cell.count));
    }
    return NULL;
}

/* How many characters all names start or end with, short of cutting a number in two. */
static size_t shared_length(const dpt_names *names, bool at_end)
{
    size_t whole = 0;
    for (size_t length = 0;; length++) {
        int shared = 0;
        for (int64_t i = 0; i < names->count; i++) {
            size_t size = strlen(names->items[i]);
            int next = length < size
                           ? (unsigned char)names->items[i][at_end ? size - 1 - length : length]
                           : 0;
            if (!next || (i > 0 && next != shared)) {
                return whole;
            }
            shared = next;
        }
        whole = isdigit(shared) ? whole : length + 1;
    }
}

/* What tells each name from the others: "12" for both IXI012_T1 and IXI012. */
static dpt_error *find_stems(dpt_pool *pool, const dpt_names *names, dpt_names *stems)
{
    size_t before = shared_length(names, false);
    size_t after = shared_length(names, true);
    for (int64_t i = 0; i < names->count; i++) {
        const char *stem = names->items[i] + before;
        stem += strspn(stem, "0");
        DPT_TRY(dpt_names_add(pool, stems, stem, strlen(stem) > after ? strlen(stem) - after : 0));
    }
    return NULL;
}

static bool is_a_file_each(const dpt_input *input)
{
    return input->piece_count == input->samples;
}

/* Looks without keeping the names, of which there may be millions. A number may be a label or a
 * measurement that only happens to be an index too. */
static dpt_error *find_other_word(const dpt_input *x, const dpt_input *other, bool *found)
{
    DPT_SCOPED_POOL(scratch);
    dpt_input names[2] = {0};
    DPT_TRY(open_aspect(scratch, x, DPT_IDS, &names[0]));
    DPT_TRY(names[0].samples ? open_aspect(scratch, other, DPT_KEYS, &names[1]) : NULL);
    *found = false;
    for (int64_t row = 0; !*found && row < names[1].samples; row++) {
        dpt_cell cells[2];
        DPT_TRY(dpt_input_next(&names[0], &cells[0]));
        DPT_TRY(dpt_input_next(&names[1], &cells[1]));
        *found = !dpt_parse_real(cells[1].values, &(double){0}) &&
                 strcmp(cells[0].values, cells[1].values) != 0;
    }
    return NULL;
}

static dpt_error *compare_names(const dpt_input *x, const dpt_input *other)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names names[2] = {0};
    dpt_names stems[2] = {0};
    DPT_TRY(read_names(scratch, x, DPT_IDS, &names[0]));
    DPT_TRY(names[0].count
                ? read_names(scratch, other, is_a_file_each(other) ? DPT_IDS : DPT_KEYS, &names[1])
                : NULL);
    for (int side = 0; side < 2 && names[1].count && is_a_file_each(x); side++) {
        DPT_TRY(find_stems(scratch, &names[side], &stems[side]));
    }
    const dpt_names *keys = stems[1].count ? stems : names;
    for (int64_t row = 0; row < names[1].count; row++) {
        const char *name = names[1].items[row];
        if (strcmp(keys[0].items[row], keys[1].items[row]) == 0) {
            continue;
        }
        if (is_a_file_each(other)) {
            dpt_warn("%s and %s pair files whose names differ, first %s with %s", x->field.name,
                     other->field.name, names[0].items[row], name);
            return NULL;
        }
        int64_t place =
            dpt_parse_real(name, &(double){0}) ? -1 : dpt_names_find(&keys[0], keys[1].items[row]);
        if (place > row && dpt_names_find(&keys[1], keys[0].items[row]) >= 0) {
            return dpt_fail("'%s' is sample %" PRId64 " of %s but sample %" PRId64
                            " of %s; fields are paired by position, so sort them alike%s",
                            name, place + 1, is_a_file_each(x) ? x->field.name : dpt_input_path(x),
                            row + 1, dpt_input_path(other),
                            is_a_file_each(x)
                                ? ", or name the files by a column, as in x='t1/{ID}.nii.gz'"
                                : "");
        }
    }
    return NULL;
}

static dpt_error *compare_times(const dpt_input *x, const dpt_input *other)
{
    DPT_SCOPED_POOL(scratch);
    dpt_input times[2] = {0};
    DPT_TRY(open_aspect(scratch, x, DPT_TIMES, &times[0]));
    DPT_TRY(times[0].samples ? open_aspect(scratch, other, DPT_TIMES, &times[1]) : NULL);
    for (int64_t row = 0; row < times[1].samples; row++) {
        dpt_cell cells[2];
        DPT_TRY(dpt_input_next(&times[0], &cells[0]));
        DPT_TRY(dpt_input_next(&times[1], &cells[1]));
        double later =
            dpt_element(DPT_F64, cells[1].values, 0) - dpt_element(DPT_F64, cells[0].values, 0);
        if (later > 1e-3 || later < -1e-3) {
            dpt_warn(
                "%s and %s pair frames of different times, first %g s apart in sample %" PRId64,
                x->field.name, other->field.name, later, row + 1);
            return NULL;
        }
    }
    return NULL;
}

dpt_error *dpt_check_pairing(const dpt_input *x, const dpt_input *other)
{
    if (x->samples < 2) {
        return NULL;
    }
    bool may_differ = !x->by_template;
    if (may_differ && !is_a_file_each(x) && !is_a_file_each(other)) {
        DPT_TRY(find_other_word(x, other, &may_differ));
    }
    DPT_TRY(may_differ ? compare_names(x, other) : NULL);
    return compare_times(x, other);
}
