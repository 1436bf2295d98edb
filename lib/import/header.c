#include "import/header.h"

#include "base/log.h"
#include "base/text.h"
#include "import/cells.h"
#include "import/limits.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Titles may be consecutive integers, as pandas writes them by default, or years. */
static bool looks_like_data(const dpt_rows *rows, dpt_row row)
{
    bool all_numbers = true;
    bool consecutive = true;
    double previous = NAN;
    for (int64_t i = 0; i < row.count; i++) {
        double number;
        if (!dpt_parse_cell(row.cells[i], rows->decimal_commas, &number) || !isfinite(number)) {
            all_numbers = false;
            continue;
        }
        if (strpbrk(row.cells[i], ".,")) {
            return true;
        }
        consecutive &= i == 0 || number == previous + 1;
        previous = number;
    }
    return all_numbers && (!consecutive || row.count == 1);
}

static dpt_error *set_titles(dpt_pool *pool, dpt_row first, bool is_written, dpt_header *header)
{
    header->titles = (dpt_names){0};
    header->is_written = is_written;
    if (first.count > DPT_MOST_NAMES) {
        return dpt_fail("it has %" PRId64 " cells, and the limit is %d", first.count,
                        DPT_MOST_NAMES);
    }
    for (int64_t i = 0; i < first.count; i++) {
        dpt_phrase number = dpt_phrase_of("%" PRId64, i + 1);
        DPT_TRY(dpt_add_unique_name(pool, &header->titles,
                                    is_written && *first.cells[i] ? first.cells[i] : number.text));
    }
    return NULL;
}

static dpt_error *choose_columns(dpt_source_request request, dpt_header *header)
{
    const dpt_names *titles = &header->titles;
    dpt_choice *columns = &header->columns;
    columns->count = 0;
    if (!request.part && !request.offers && titles->count > 1) {
        return dpt_fail("name %ss after a colon, as a,b,c or a..c; it has %s", columns->noun,
                        dpt_names_phrase(titles).text);
    }
    for (int64_t i = 0; !request.part && i < titles->count; i++) {
        DPT_TRY(dpt_choose_one(columns, i));
    }
    dpt_error *error = request.part ? dpt_choose(columns, request.part) : NULL;
    if (error && titles->count == 1 && strchr(titles->items[0], ' ') &&
        strcmp(columns->noun, "column") == 0) {
        dpt_error_free(error);
        return dpt_fail("there is no column '%s': the header is one title, as spaces part only "
                        "rows of numbers; use commas or tabs",
                        request.part);
    }
    return error;
}

static dpt_error *try_row(dpt_pool *pool, const dpt_rows *rows, dpt_row first,
                          dpt_source_request request, dpt_header *header)
{
    DPT_TRY(dpt_context(set_titles(pool, first, true, header), "line %" PRId64, first.line));
    dpt_error *error = choose_columns(request, header);
    if (!looks_like_data(rows, first) || (request.part && !error)) {
        return error;
    }
    dpt_error_free(error);
    DPT_TRY(set_titles(pool, first, false, header));
    return dpt_context(choose_columns(request, header),
                       "it has no header, so its columns are numbered");
}

static int64_t count_filled(dpt_row row)
{
    int64_t filled = 0;
    for (int64_t i = 0; i < row.count; i++) {
        filled += *row.cells[i] != '\0';
    }
    return filled;
}

/* Without names to go by, a line is a title only if the next has far more cells. */
static dpt_error *check_is_no_title(dpt_rows *rows, int64_t filled, bool is_remark)
{
    dpt_row below;
    DPT_TRY(rows->next(rows, &below));
    int64_t more = count_filled(below);
    return is_remark || (filled == 1 && more > 1) || more > 2 * filled
               ? dpt_fail("line %" PRId64 " has %" PRId64 " cells where the first row has %" PRId64,
                          below.line, more, filled)
               : NULL;
}

/* `filled` says how like a header the row is: its cells with text, or 0 for one of data. */
static dpt_error *try_start(dpt_pool *pool, dpt_rows *rows, dpt_source_request request,
                            dpt_header *header, dpt_row *first, int64_t *filled)
{
    *filled = 0;
    DPT_TRY(rows->next(rows, first));
    if (first->count == 0) {
        return dpt_fail("it has no rows");
    }
    bool is_remark = first->count == 1 && *first->cells[0] == '#' && request.offers;
    bool is_indexed = !*first->cells[0] && count_filled(*first) == first->count - 1;
    *filled = looks_like_data(rows, *first) ? 0 : count_filled(*first) + is_indexed;
    DPT_TRY(try_row(pool, rows, *first, request, header));
    return request.part || !rows->lower || !*filled ? NULL
                                                    : check_is_no_title(rows, *filled, is_remark);
}

dpt_error *dpt_header_read(dpt_pool *pool, dpt_rows *rows, dpt_source_request request,
                           dpt_header *header)
{
    *header = (dpt_header){.columns = {.pool = pool, .names = &header->titles, .noun = rows->noun}};
    dpt_row first = {0};
    int64_t most_filled;
    dpt_error *error = try_start(pool, rows, request, header, &first, &most_filled);
    bool is_lower = false;
    /* Of the rows that fail, the one most like a header gives the error. */
    for (bool found = rows->lower && (header->is_written || !header->titles.count);
         error && found;) {
        int64_t filled = 0;
        dpt_error *later = rows->lower(rows, &found);
        if (!later && found) {
            later = try_start(pool, rows, request, header, &first, &filled);
            is_lower = !later;
        }
        bool replaces = is_lower || filled > most_filled;
        dpt_error_free(replaces ? error : later);
        error = replaces ? later : error;
        most_filled = dpt_max(most_filled, filled);
    }
    DPT_TRY(error);
    if (request.findings && request.aspect == DPT_CONTENT && is_lower) {
        dpt_note("%s: the table starts at line %" PRId64 ", below a title", request.path,
                 first.line);
    }
    if (request.findings && request.aspect == DPT_CONTENT && !header->is_written) {
        dpt_note("%s: the first row holds numbers, so it is taken as a sample and not as a header",
                 request.path);
    }
    return NULL;
}
