/* CSV and TSV files. A table's first line decides the delimiter, and blank rows are skipped. */
#include "base/text.h"
#include "import/limits.h"
#include "import/lines.h"
#include "import/table/rows.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* A header may be this far down. */
enum { MOST_TOP_LINES = 100 };

struct delimited {
    dpt_rows table;
    dpt_pool *pool;
    const char *path;
    dpt_lines lines;
    int64_t preamble;     /* lines before the table */
    int64_t announcement; /* the line, if any, in which Excel names the delimiter */
    char delimiter;
    const char **cells;
    uint32_t *ends;
    uint32_t room; /* of those two */
    int64_t count;

    struct csv_parser parser;
    dpt_buffer text; /* the cells of a row with quotes, each ended by a zero */
    bool complete;
    dpt_error *error; /* from a callback */
};

static void on_cell(void *text, size_t size, void *context)
{
    struct delimited *rows = context;
    if (!rows->error) {
        rows->error = dpt_buffer_add(&rows->text, text, size);
    }
    if (!rows->error) {
        rows->error = dpt_buffer_add(&rows->text, "", 1);
    }
    rows->count++;
}

static void on_row_end(int ending, void *context)
{
    (void)ending;
    ((struct delimited *)context)->complete = true;
}

static void release(void *resource)
{
    struct delimited *rows = resource;
    csv_free(&rows->parser);
    dpt_error_free(rows->error);
}

static dpt_error *parse_line(struct delimited *rows)
{
    const dpt_lines *line = &rows->lines;
    bool parsed =
        csv_parse(&rows->parser, line->text, line->size, on_cell, on_row_end, rows) == line->size &&
        csv_parse(&rows->parser, "\n", 1, on_cell, on_row_end, rows) == 1;
    if (!parsed || rows->error) {
        return dpt_fail(
            "line %" PRId64 ": %s", line->number,
            csv_error(&rows->parser) == CSV_EPARSE
                ? "a quote is out of place; quote the whole cell and double the quotes in it"
                : "out of memory");
    }
    return NULL;
}

static dpt_error *split_quoted(struct delimited *rows)
{
    int64_t first_line = rows->lines.number;
    rows->text.size = 0;
    rows->count = 0;
    rows->complete = false;
    for (size_t size = 0; !rows->complete; size += rows->lines.size + 1) {
        DPT_TRY(size ? dpt_lines_next(&rows->lines) : NULL);
        if (rows->lines.ended || size > DPT_LONGEST_RECORD) {
            return dpt_fail("line %" PRId64 ": a quote is never closed", first_line);
        }
        DPT_TRY(parse_line(rows));
    }
    DPT_TRY(DPT_RESERVE(rows->pool, rows->cells, rows->count));
    const char *cell = rows->text.data;
    for (int64_t i = 0; i < rows->count; i++, cell += strlen(cell) + 1) {
        rows->cells[i] = cell;
    }
    return NULL;
}

static bool is_space(char character)
{
    return character <= ' ' && (character == ' ' || character == '\t');
}

/* Notes where each cell ends, and says how many there are. */
static uint32_t find_ends(const char *line, uint32_t size, char delimiter, uint32_t *ends)
{
    uint32_t count = 0;
    uint32_t i = 0;
#ifdef __SSE2__
    enum { VECTOR = sizeof(__m128i), STRETCH = 64 };
    _Static_assert((int)DPT_LINE_SLACK >= (int)STRETCH, "a stretch may pass the line's end");
    for (; i < size; i += STRETCH) {
        uint64_t found = 0;
        for (uint32_t first = 0; first < STRETCH; first += VECTOR) {
            __m128i bytes = _mm_loadu_si128((const void *)(line + i + first));
            found |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter)))
                     << first;
        }
        found &= size - i < STRETCH ? (UINT64_C(1) << (size - i)) - 1 : UINT64_MAX;
        for (; found; found &= found - 1) {
            ends[count++] = i + (uint32_t)__builtin_ctzll(found);
        }
    }
#endif
    for (; i < size; i++) {
        ends[count] = i;
        count += line[i] == delimiter;
    }
    ends[count] = size;
    return count + 1;
}

static bool is_blank_row(const char *line, char delimiter)
{
    while (*line == delimiter || is_space(*line)) {
        line++;
    }
    return !*line;
}

/* Gives the cells that libcsv would, in place and several times as fast. A blank row has none. */
static dpt_error *split_plain(struct delimited *rows)
{
    char *line = rows->lines.text;
    uint32_t size = (uint32_t)rows->lines.size;
    rows->count = 0;
    if (is_blank_row(line, rows->delimiter)) {
        rows->table.empty_rows += strchr(line, rows->delimiter) != NULL;
        return NULL;
    }
    if (rows->table.only_counts) {
        rows->count = 1;
        return NULL;
    }
    if (size >= rows->room) {
        DPT_TRY(DPT_RESERVE(rows->pool, rows->ends, size + 1));
        DPT_TRY(DPT_RESERVE(rows->pool, rows->cells, size + 1));
        rows->room = size + 1;
    }
    const uint32_t *ends = rows->ends;
    rows->count = find_ends(line, size, rows->delimiter, rows->ends);
    const char **cells = rows->cells;
    dpt_range needed = rows->table.needed;
    int64_t last = needed.count ? dpt_min(needed.first + needed.count, rows->count) : rows->count;
    for (int64_t i = needed.first; i < last; i++) {
        char *first = i ? line + ends[i - 1] + 1 : line;
        char *end = line + ends[i];
        while (is_space(*first) && first < end) {
            first++;
        }
        while (first < end && is_space(end[-1])) {
            end--;
        }
        *end = '\0';
        cells[i] = first;
    }
    return NULL;
}

/* Where spaces part the cells, a run of them counts as one, and NumPy's # is no cell. */
static void squeeze_spaces(dpt_lines *line, bool is_first)
{
    char *to = line->text;
    bool quoted = false;
    for (const char *from = to + (is_first && dpt_starts_with(to, "# ")); *from; from++) {
        quoted ^= *from == '"';
        if (*from != ' ' || quoted || (to > line->text && from[1] && from[1] != ' ')) {
            *to++ = *from;
        }
    }
    *to = '\0';
    line->size = (size_t)(to - line->text);
}

static dpt_error *next_row(dpt_rows *table, dpt_row *row)
{
    struct delimited *rows = (struct delimited *)table;
    for (*row = (dpt_row){0}; row->count == 0;) {
        DPT_TRY(dpt_lines_next(&rows->lines));
        if (rows->lines.ended) {
            return NULL;
        }
        int64_t line = rows->lines.number;
        if (rows->delimiter == ' ') {
            squeeze_spaces(&rows->lines, line == rows->preamble + 1);
        }
        DPT_TRY(memchr(rows->lines.text, '"', rows->lines.size) ? split_quoted(rows)
                                                                : split_plain(rows));
        *row = (dpt_row){rows->cells, rows->count, line};
    }
    return NULL;
}

static dpt_error *start_over(dpt_rows *table)
{
    struct delimited *rows = (struct delimited *)table;
    dpt_lines_rewind(&rows->lines);
    csv_free(&rows->parser); /* a title may have left a quote open */
    if (csv_init(&rows->parser, CSV_STRICT) != 0) {
        return dpt_fail("cannot start the CSV parser");
    }
    csv_set_delim(&rows->parser, (unsigned char)rows->delimiter);
    table->empty_rows = 0;
    table->decimal_commas = rows->delimiter == ';';
    for (int64_t line = 0; line < rows->preamble; line++) {
        DPT_TRY(dpt_lines_next(&rows->lines));
    }
    return NULL;
}

struct fill {
    int64_t cells, filled;
    bool first_is_empty;
};

static struct fill measure(const char *line, char delimiter)
{
    struct fill fill = {.cells = 1, .first_is_empty = *line == delimiter};
    for (bool quoted = false, counted = false; *line; line++) {
        bool parts = *line == delimiter && !quoted;
        bool is_content = !parts && !is_space(*line) && *line != '"';
        quoted ^= *line == '"';
        fill.cells += parts;
        fill.filled += is_content && !counted;
        counted = !parts && (counted || is_content);
    }
    return fill;
}

static bool is_blank(const char *line)
{
    return !line[strspn(line, " \t,;")];
}

/* As NumPy's savetxt and MATLAB write them, or R with the row's name in quotes. */
static bool has_spaced_numbers(const char *line)
{
    bool is_number = !line[strspn(line, "0123456789+-.eE \"")];
    return is_number && measure(line, ' ').filled > 1;
}

/* Where a line has commas and semicolons, the one below it may show which of them part cells. */
static char find_delimiter(const char *path, const char *line, const char *below)
{
    int64_t by_commas = measure(line, ',').cells;
    int64_t by_semicolons = measure(line, ';').cells;
    int64_t by_bars = measure(line, '|').cells;
    if (measure(line, '\t').cells > 1 || dpt_ends_with(path, ".tsv") ||
        dpt_ends_with(path, ".tsv.gz")) {
        return by_commas > 1 && dpt_ends_with(path, ".csv") &&
                       measure(below, ',').cells == by_commas
                   ? ','
                   : '\t';
    }
    if (by_semicolons > 1 && (by_commas == 1 || measure(below, ';').cells == by_semicolons)) {
        return ';';
    }
    if (by_commas == 1 && by_bars > 1 && measure(below, '|').cells == by_bars) {
        return '|';
    }
    /* A first row of words may be one title, so there must be numbers. */
    bool is_spaced =
        has_spaced_numbers(line) || (measure(line, ' ').filled > 1 && has_spaced_numbers(below));
    return by_commas == 1 && is_spaced ? ' ' : ',';
}

/* pandas leaves only the first cell of a header empty, and NumPy puts # before it. In a table of
 * one column any line would do for a title, unless numbers follow the header. */
static bool is_title(const char *line, char delimiter, struct fill header, bool numbers_follow)
{
    struct fill fill = measure(line, delimiter);
    bool is_indexed = fill.first_is_empty && fill.filled == fill.cells - 1 && delimiter != ' ';
    bool is_remark =
        *line == '#' && (header.cells == 1 || fill.filled != header.cells || delimiter == ' ');
    return is_blank(line) || is_remark ||
           (!is_indexed && (header.cells > 1 || numbers_follow) &&
            fill.filled <= dpt_max(1, header.filled / 2));
}

static dpt_error *read_top(dpt_pool *pool, struct delimited *rows, dpt_names *top)
{
    dpt_lines_rewind(&rows->lines);
    for (size_t size = 0; top->count < MOST_TOP_LINES && size < DPT_LONGEST_RECORD;) {
        DPT_TRY(dpt_lines_next(&rows->lines));
        if (rows->lines.ended) {
            break;
        }
        DPT_TRY(dpt_names_add(pool, top, rows->lines.text, rows->lines.size));
        size += rows->lines.size;
    }
    return NULL;
}

static int64_t next_filled(const dpt_names *top, int64_t line)
{
    while (line < top->count && is_blank(top->items[line])) {
        line++;
    }
    return line;
}

/* Starts at the first line from `least` on that has only titles above it. */
static dpt_error *find_start(struct delimited *rows, int64_t least, bool *found)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names top = {0};
    DPT_TRY(read_top(scratch, rows, &top));
    int64_t first = next_filled(&top, 0);
    if (first < top.count && strlen(top.items[first]) == strlen("sep=;") &&
        dpt_starts_with(top.items[first], "sep=")) {
        rows->announcement = first + 1;
        rows->delimiter = top.items[first][strlen("sep=")];
    }
    *found = false;
    for (int64_t line = next_filled(&top, dpt_max(least, rows->announcement));
         !*found && line < top.count; line = next_filled(&top, line + 1)) {
        int64_t below = next_filled(&top, line + 1);
        const char *text = top.items[line];
        const char *next = below < top.count ? top.items[below] : text;
        bool numbers_follow =
            dpt_parse_real(next, &(double){0}) && !dpt_parse_real(text, &(double){0});
        char delimiter = rows->delimiter;
        if (!rows->announcement) {
            delimiter = find_delimiter(rows->path, text, next);
        }
        struct fill header = measure(text, delimiter);
        *found = true;
        for (int64_t above = rows->announcement; *found && above < line; above++) {
            *found = is_title(top.items[above], delimiter, header, numbers_follow);
        }
        if (*found) {
            rows->preamble = line;
            rows->delimiter = delimiter;
        }
    }
    return start_over(&rows->table);
}

static dpt_error *start_lower(dpt_rows *table, bool *found)
{
    struct delimited *rows = (struct delimited *)table;
    return find_start(rows, rows->preamble + 1, found);
}

dpt_error *dpt_table_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    struct delimited *rows;
    DPT_TRY(DPT_NEW(pool, rows, 1));
    *rows = (struct delimited){
        .table = {.next = next_row, .rewind = start_over, .lower = start_lower, .noun = "column"},
        .pool = pool,
        .path = request.path,
        .delimiter = ',',
        .text.pool = pool};
    DPT_TRY(dpt_pool_defer(pool, release, rows));
    DPT_TRY(dpt_lines_open(pool, request.path, &rows->lines));
    DPT_TRY(find_start(rows, 0, &(bool){false}));
    return dpt_columns_open(pool, &rows->table, request, source);
}
