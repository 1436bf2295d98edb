#include "import/pairing.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>

static dpt_error *open_names(dpt_pool *pool, const dpt_input *named, dpt_aspect aspect,
                             dpt_input *names)
{
    DPT_TRY(dpt_input_open(pool, "id", named->options, names));
    return dpt_input_add_aspect(names, named, aspect);
}

static bool are_equal(dpt_cell a, dpt_cell b)
{
    return a.count == b.count && memcmp(a.values, b.values, (size_t)a.count) == 0;
}

dpt_error *dpt_check_pairing(const dpt_input *x, const dpt_input *other)
{
    DPT_SCOPED_POOL(scratch);
    dpt_input ours;
    dpt_input theirs = {0};
    DPT_TRY(open_names(scratch, x, DPT_IDS, &ours));
    DPT_TRY(ours.samples ? open_names(scratch, other, DPT_KEYS, &theirs) : NULL);
    dpt_cell our_name = {.values = ""};
    dpt_cell their_name = our_name;
    int64_t row = 0;
    for (; row < theirs.samples && are_equal(our_name, their_name); row++) {
        DPT_TRY(dpt_input_next(&ours, &our_name));
        DPT_TRY(dpt_input_next(&theirs, &their_name));
    }
    /* A number may be a label or a measurement that only happens to be an index too. */
    dpt_phrase name =
        dpt_phrase_of("%.*s", (int)dpt_min(their_name.count, 100), (const char *)their_name.values);
    double number;
    if (their_name.count == 0 || dpt_parse_real(name.text, &number)) {
        return NULL;
    }
    for (int64_t later = row; later < ours.samples; later++) {
        DPT_TRY(dpt_input_next(&ours, &our_name));
        if (are_equal(our_name, their_name)) {
            return dpt_fail("'%s' is sample %" PRId64 " of %s but sample %" PRId64
                            " of %s; fields are paired by position, so sort them alike",
                            name.text, later + 1, dpt_input_path(x), row, dpt_input_path(other));
        }
    }
    return NULL;
}
