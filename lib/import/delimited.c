/* CSV and TSV files. The first line decides the delimiter, and blank lines are skipped. */
#include "base/text.h"
#include "import/lines.h"
#include "import/rows.h"

#include <csv.h>
#include <inttypes.h>
#include <string.h>

struct delimited {
    dpt_rows table;
    dpt_pool *pool;
    dpt_lines lines;
    struct csv_parser parser;
    dpt_buffer text; /* the row's cells, each ended by a zero */
    const char **cells;
    int64_t count;
    bool complete;
    int64_t preamble; /* lines before the table */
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
}

static unsigned char find_delimiter(const char *path, const char *line)
{
    bool seen[256] = {false};
    bool all_numeric = !line[strspn(line, "0123456789+-.eE ")];
    for (bool quoted = false; *line; line++) {
        quoted ^= *line == '"';
        seen[(unsigned char)*line] |= !quoted;
    }
    if (seen['\t'] || dpt_ends_with(path, ".tsv") || dpt_ends_with(path, ".tsv.gz")) {
        return seen[','] && dpt_ends_with(path, ".csv") ? ',' : '\t';
    }
    if (seen[','] || seen[';']) {
        return seen[','] ? ',' : ';';
    }
    /* As NumPy's savetxt writes. A first row of words may be one title, so it must be numbers. */
    return seen[' '] && all_numeric ? ' ' : ',';
}

static dpt_error *parse_line(struct delimited *rows)
{
    dpt_buffer *line = &rows->lines.line;
    DPT_TRY(dpt_buffer_add(line, "\n", 1));
    size_t parsed = csv_parse(&rows->parser, line->data, line->size, on_cell, on_row_end, rows);
    DPT_TRY(rows->error);
    if (parsed < line->size) {
        bool is_quote = csv_error(&rows->parser) == CSV_EPARSE;
        return dpt_fail(
            "line %" PRId64 ": %s", rows->lines.number,
            is_quote ? "a quote is out of place; quote the whole cell and double the quotes in it"
                     : "out of memory");
    }
    return NULL;
}

static dpt_error *next_row(dpt_rows *table, dpt_row *row)
{
    struct delimited *rows = (struct delimited *)table;
    *row = (dpt_row){0};
    rows->text.size = 0;
    rows->count = 0;
    for (rows->complete = false; !rows->complete;) {
        DPT_TRY(dpt_lines_next(&rows->lines));
        const dpt_buffer *line = &rows->lines.line;
        if (rows->lines.ended) {
            return row->line ? dpt_fail("line %" PRId64 ": a quote is never closed", row->line)
                             : NULL;
        }
        if (row->line || strspn(line->data, " \t") < line->size ||
            strchr(line->data, csv_get_delim(&rows->parser))) {
            row->line = row->line ? row->line : rows->lines.number;
            DPT_TRY(parse_line(rows));
        }
    }
    DPT_TRY(DPT_RESERVE(rows->pool, rows->cells, rows->count));
    const char *cell = rows->text.data;
    for (int64_t i = 0; i < rows->count; i++, cell += strlen(cell) + 1) {
        rows->cells[i] = cell;
    }
    row->cells = rows->cells;
    row->count = rows->count;
    return NULL;
}

static dpt_error *start_over(dpt_rows *table)
{
    struct delimited *rows = (struct delimited *)table;
    DPT_TRY(dpt_lines_rewind(&rows->lines));
    for (int64_t line = 0; line < rows->preamble; line++) {
        DPT_TRY(dpt_lines_next(&rows->lines));
    }
    return NULL;
}

dpt_error *dpt_table_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    struct delimited *rows;
    DPT_TRY(DPT_NEW(pool, rows, 1));
    rows->pool = pool;
    rows->text.pool = pool;
    if (csv_init(&rows->parser, CSV_STRICT) != 0) {
        return dpt_fail("cannot start the CSV parser");
    }
    DPT_TRY(dpt_pool_defer(pool, release, rows));
    DPT_TRY(dpt_lines_open(pool, request.path, &rows->lines));
    do {
        DPT_TRY(dpt_lines_next(&rows->lines));
    } while (!rows->lines.ended && rows->lines.line.size == 0);
    /* Excel may name the delimiter in a line of its own. */
    const char *first = rows->lines.line.data;
    bool announced = strlen(first) == strlen("sep=;") && dpt_starts_with(first, "sep=");
    rows->preamble = announced ? rows->lines.number : 0;
    csv_set_delim(&rows->parser, announced ? (unsigned char)first[strlen("sep=")]
                                           : find_delimiter(request.path, first));
    rows->table = (dpt_rows){next_row, start_over, "column", csv_get_delim(&rows->parser) == ';'};
    DPT_TRY(start_over(&rows->table));
    return dpt_columns_open(pool, &rows->table, request, source);
}
