/* Columns of a table. A first pass counts the rows and finds the type. */
#include "base/log.h"
#include "base/text.h"
#include "import/rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct table {
    dpt_rows *rows;
    dpt_names titles;
    bool has_header, verbatim;
    int64_t *chosen, chosen_count;
    void *values;
    const dpt_screening *screening;
    int64_t first_row;
};

enum { MOST_KEY_COLUMNS = 32 };

/* What the chosen cells hold. */
struct census {
    int64_t integers, fractions, missing, texts;
    bool wide;           /* an integer needs 64 bits */
    bool points, commas; /* occur in numbers */
    dpt_phrase first_text;
};

static bool is_missing(const char *cell)
{
    static const char *const marks[] = {"",     "NA",  "N/A", "n/a",  "#N/A",
                                        "<NA>", "NaN", "nan", "null", "NULL"};
    for (int i = 0; i < DPT_COUNT(marks); i++) {
        if (cell[0] == marks[i][0] && strcmp(cell, marks[i]) == 0) {
            return true;
        }
    }
    return false;
}

/* Spreadsheets part cells by semicolons where the comma is the decimal mark. */
static bool parse_real(const struct table *table, const char *cell, double *value)
{
    const char *comma = table->rows->decimal_commas ? strchr(cell, ',') : NULL;
    if (!comma || strlen(cell) >= sizeof(dpt_phrase)) {
        return dpt_parse_real(cell, value);
    }
    return dpt_parse_real(dpt_phrase_of("%.*s.%s", (int)(comma - cell), cell, comma + 1).text,
                          value);
}

static dpt_error *choose_one(dpt_pool *pool, struct table *table, int64_t column)
{
    DPT_TRY(DPT_RESERVE(pool, table->chosen, table->chosen_count + 1));
    table->chosen[table->chosen_count++] = column;
    return NULL;
}

static dpt_error *find_column(const struct table *table, const char *title, int64_t *column)
{
    *column = dpt_names_find(&table->titles, title);
    if (*column < 0) {
        if (table->titles.count == 1 && strchr(table->titles.items[0], ' ') &&
            strcmp(table->rows->noun, "column") == 0) {
            return dpt_fail("there is no column '%s': the header is one title, as spaces part only "
                            "rows of numbers; use commas or tabs",
                            title);
        }
        return dpt_fail("there is no %s '%s'; %s", table->rows->noun, title,
                        dpt_hint_among(title, &table->titles).text);
    }
    return NULL;
}

static dpt_error *choose_range(dpt_pool *pool, struct table *table, char *piece)
{
    char *dots = dpt_names_find(&table->titles, piece) < 0 ? strstr(piece, "..") : NULL;
    if (dots) {
        *dots = '\0';
    }
    int64_t first;
    int64_t last;
    DPT_TRY(find_column(table, piece, &first));
    const char *last_title = dots ? dots + 2 : piece;
    DPT_TRY(find_column(table, last_title, &last));
    if (last < first) {
        return dpt_fail("column '%s' comes before '%s'; turn the range round", last_title, piece);
    }
    for (int64_t column = first; column <= last; column++) {
        DPT_TRY(choose_one(pool, table, column));
    }
    return NULL;
}

static dpt_error *choose_columns(dpt_pool *pool, struct table *table, const char *part)
{
    table->chosen_count = 0;
    if (!part && table->titles.count > 1) {
        return dpt_fail("name %ss after a colon, as a,b,c or a..c; it has %s", table->rows->noun,
                        dpt_names_phrase(&table->titles).text);
    }
    int64_t whole = part ? dpt_names_find(&table->titles, part) : 0;
    if (whole >= 0) {
        return choose_one(pool, table, whole);
    }
    dpt_names pieces;
    DPT_TRY(dpt_split(pool, part, ",", &pieces));
    for (int64_t i = 0; i < pieces.count; i++) {
        DPT_TRY(choose_range(pool, table, pieces.items[i]));
    }
    return pieces.count ? NULL : dpt_fail("'%s' names no column", part);
}

/* Titles may be consecutive integers, as pandas writes them by default, or years. */
static bool looks_like_data(dpt_row row)
{
    bool all_numbers = true;
    bool consecutive = true;
    double previous = NAN;
    for (int64_t i = 0; i < row.count; i++) {
        double number;
        if (!dpt_parse_real(row.cells[i], &number) || !isfinite(number)) {
            all_numbers = false;
            continue;
        }
        if (strchr(row.cells[i], '.')) {
            return true;
        }
        consecutive &= i == 0 || number == previous + 1;
        previous = number;
    }
    return all_numbers && (!consecutive || row.count == 1);
}

static dpt_error *set_titles(dpt_pool *pool, struct table *table, dpt_row first, bool has_header)
{
    table->titles = (dpt_names){0};
    table->has_header = has_header;
    for (int64_t i = 0; i < first.count; i++) {
        dpt_phrase number = dpt_phrase_of("%" PRId64, i + 1);
        DPT_TRY(dpt_add_unique_name(pool, &table->titles,
                                    has_header && *first.cells[i] ? first.cells[i] : number.text));
    }
    return NULL;
}

static dpt_error *read_header(dpt_pool *pool, struct table *table, dpt_source_request request)
{
    dpt_row first;
    DPT_TRY(table->rows->next(table->rows, &first));
    if (first.count == 0) {
        return dpt_fail("it has no rows");
    }
    DPT_TRY(dpt_context(set_titles(pool, table, first, true), "line %" PRId64, first.line));
    dpt_error *error = choose_columns(pool, table, request.part);
    if (!looks_like_data(first) || (request.part && !error)) {
        return error;
    }
    dpt_error_free(error);
    DPT_TRY(set_titles(pool, table, first, false));
    DPT_TRY(dpt_context(choose_columns(pool, table, request.part),
                        "it has no header, so its columns are numbered"));
    if (request.first_look && request.aspect == DPT_CONTENT) {
        dpt_note("%s: the first row holds numbers, so it is taken as a sample and not as a header",
                 request.path);
    }
    return NULL;
}

static dpt_error *next_row(struct table *table, bool first, dpt_row *row)
{
    if (first) {
        DPT_TRY(table->rows->rewind(table->rows));
    }
    for (int i = 0; i <= (first && table->has_header); i++) {
        DPT_TRY(table->rows->next(table->rows, row));
    }
    if (row->count && row->count != table->titles.count) {
        return dpt_fail("line %" PRId64 " has %" PRId64 " cell%s where the first row has %" PRId64,
                        row->line, row->count, dpt_plural(row->count), table->titles.count);
    }
    return NULL;
}

static void count_cell(struct census *census, const struct table *table, dpt_row row,
                       int64_t column)
{
    const char *cell = row.cells[column];
    int64_t integer;
    double real;
    if (dpt_parse_integer(cell, &integer)) {
        census->integers++;
        census->wide |= integer > INT32_MAX || integer < INT32_MIN;
    } else if (is_missing(cell)) {
        census->missing++;
    } else if (parse_real(table, cell, &real)) {
        census->fractions++;
        census->points |= strchr(cell, '.') != NULL;
        census->commas |= strchr(cell, ',') != NULL;
    } else if (census->texts++ == 0) {
        census->first_text =
            dpt_phrase_of("line %" PRId64 ", %s %.60s: '%.60s' is not a number", row.line,
                          table->rows->noun, table->titles.items[column], cell);
    }
}

static dpt_error *choose_type(const struct table *table, const struct census *census,
                              const char *path, dpt_field *field)
{
    bool single = table->chosen_count == 1;
    if (table->verbatim && !single) {
        return dpt_fail("names come from one column, not from %" PRId64, table->chosen_count);
    }
    if (census->points && census->commas && !table->verbatim) {
        return dpt_fail(
            "some numbers have points and others commas; save them without thousands separators");
    }
    if (census->texts && !table->verbatim && (!single || census->fractions > census->texts)) {
        return dpt_fail("%s", census->first_text.text);
    }
    if (census->texts && !table->verbatim && census->integers + census->fractions > census->texts) {
        dpt_warn("%s: %s, so the column becomes classes although most of it is numbers", path,
                 census->first_text.text);
    }
    if (census->texts || table->verbatim) {
        *field = (dpt_field){.layout = DPT_TEXT, .dtype = DPT_U8};
    } else if (census->fractions || census->missing) {
        /* Several columns feed a model. One may be a time or a key, and keeps all its digits. */
        field->dtype = single ? DPT_F64 : DPT_F32;
    } else {
        field->dtype = single || census->wide ? DPT_I64 : DPT_I32;
    }
    return NULL;
}

static bool store_number(const struct table *table, dpt_dtype dtype, int64_t index,
                         const char *cell)
{
    void *values = table->values;
    int64_t integer = 0;
    double real = NAN;
    bool parsed = dpt_dtype_is_float(dtype) ? is_missing(cell) || parse_real(table, cell, &real)
                                            : dpt_parse_integer(cell, &integer);
    if (dtype == DPT_F32) {
        ((float *)values)[index] = (float)real;
    } else if (dtype == DPT_F64) {
        ((double *)values)[index] = real;
    } else if (dtype == DPT_I32) {
        ((int32_t *)values)[index] = (int32_t)integer;
    } else {
        ((int64_t *)values)[index] = integer;
    }
    return parsed;
}

static dpt_error *read_sample(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    struct table *table = source->state;
    dpt_row row = {0};
    DPT_TRY(next_row(table, sample == 0, &row));
    bool as_surveyed = row.count > 0;
    if (as_surveyed && !table->verbatim &&
        dpt_is_dropped(table->screening, table->first_row + sample)) {
        *cell = (dpt_cell){0};
        return NULL;
    }
    if (as_surveyed && source->field.layout == DPT_TEXT) {
        const char *text = row.cells[table->chosen[0]];
        *cell =
            (dpt_cell){.values = text,
                       .count = !table->verbatim && is_missing(text) ? 0 : (int64_t)strlen(text)};
        return NULL;
    }
    for (int64_t i = 0; as_surveyed && i < table->chosen_count; i++) {
        as_surveyed = store_number(table, source->field.dtype, i, row.cells[table->chosen[i]]);
    }
    *cell = (dpt_cell){.values = table->values, .count = table->chosen_count};
    return as_surveyed ? NULL : dpt_fail("it changed while it was being read");
}

static dpt_error *take_census(struct table *table, struct census *census, int64_t *samples)
{
    for (;; ++*samples) {
        dpt_row row = {0};
        DPT_TRY(next_row(table, *samples == 0, &row));
        if (row.count == 0) {
            return NULL;
        }
        bool counts = !dpt_is_dropped(table->screening, table->first_row + *samples);
        for (int64_t i = 0; counts && i < table->chosen_count; i++) {
            count_cell(census, table, row, table->chosen[i]);
        }
    }
}

/* Chooses the first of the columns that have most of the known names. */
static dpt_error *find_keys(struct table *table, const dpt_names *known, int64_t *samples)
{
    int64_t hits[MOST_KEY_COLUMNS] = {0};
    for (dpt_row row = {0};; ++*samples) {
        DPT_TRY(next_row(table, *samples == 0, &row));
        if (row.count == 0) {
            break;
        }
        for (int64_t i = 0; i < dpt_min(row.count, MOST_KEY_COLUMNS); i++) {
            hits[i] += dpt_names_find(known, row.cells[i]) >= 0;
        }
    }
    table->chosen_count = 1;
    *table->chosen = 0;
    for (int i = 1; i < MOST_KEY_COLUMNS; i++) {
        *table->chosen = hits[i] > hits[*table->chosen] ? i : *table->chosen;
    }
    return NULL;
}

dpt_error *dpt_columns_open(dpt_pool *pool, dpt_rows *rows, dpt_source_request request,
                            dpt_source *source)
{
    struct table *table;
    DPT_TRY(DPT_NEW(pool, table, 1));
    *source = (dpt_source){.read = read_sample, .state = table};
    table->verbatim = request.verbatim;
    table->rows = rows;
    DPT_TRY(read_header(pool, table, request));
    table->screening = request.screening;
    table->first_row = request.first_row;
    struct census census = {0};
    DPT_TRY(request.aspect == DPT_KEYS ? find_keys(table, request.known_names, &source->samples)
                                       : take_census(table, &census, &source->samples));
    if (source->samples == 0) {
        return dpt_fail("it has a header but no rows");
    }
    DPT_TRY(choose_type(table, &census, request.path, &source->field));
    if (table->chosen_count > 1) {
        source->field.shape = DPT_SHAPE(table->chosen_count);
    }
    for (int64_t i = 0; table->chosen_count > 1 && table->has_header && i < table->chosen_count;
         i++) {
        DPT_TRY(dpt_add_unique_name(pool, &source->field.features,
                                    table->titles.items[table->chosen[i]]));
    }
    return dpt_pool_allocate(pool, &table->values, (size_t)table->chosen_count, sizeof(double));
}
