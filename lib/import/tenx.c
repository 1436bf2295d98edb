/* 10x Genomics' directories: a Matrix Market file of genes by cells, with barcodes and features.
 * The three names may share a prefix, as in downloads from GEO. */
#include "base/file.h"
#include "base/text.h"
#include "import/entries.h"
#include "import/lines.h"
#include "import/source.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char matrix_name[] = "matrix.mtx";

/* What comes before "matrix.mtx" in the matrix's path. */
static dpt_error *find_prefix(dpt_pool *pool, const char *path, char **prefix)
{
    if (!dpt_is_directory(path)) {
        size_t ending = strlen(matrix_name) + (dpt_ends_with(path, ".gz") ? 3 : 0);
        return dpt_format(pool, prefix, "%.*s", (int)(strlen(path) - ending), path);
    }
    dpt_names entries;
    dpt_names matrices = {0};
    DPT_TRY(dpt_directory_list(pool, path, &entries));
    for (int64_t i = 0; i < entries.count; i++) {
        const char *name = entries.items[i];
        if (name[0] != '.' &&
            (dpt_ends_with(name, "matrix.mtx") || dpt_ends_with(name, "matrix.mtx.gz"))) {
            int64_t position;
            size_t length = strlen(name) - (dpt_ends_with(name, ".gz") ? 3 : 0);
            DPT_TRY(dpt_names_intern(pool, &matrices, name, length, &position));
        }
    }
    if (matrices.count != 1) {
        return matrices.count ? dpt_fail("it has several matrices; name one of %s",
                                         dpt_names_phrase(&matrices).text)
                              : dpt_fail("a directory must be 10x output, but this one has no "
                                         "matrix.mtx or matrix.mtx.gz; for its files, quote a "
                                         "pattern such as 'DIR/*.mol'");
    }
    DPT_TRY(dpt_path_join(pool, path, matrices.items[0], prefix));
    (*prefix)[strlen(*prefix) - strlen(matrix_name)] = '\0';
    return NULL;
}

static dpt_error *find_file(dpt_pool *pool, const char *prefix, const char *name,
                            const char *older_name, char **path)
{
    for (int i = 0; i < 4; i++) {
        DPT_TRY(dpt_format(pool, path, "%s%s%s", prefix, i < 2 ? name : older_name,
                           i % 2 ? ".gz" : ""));
        if (dpt_exists(*path)) {
            return NULL;
        }
    }
    return dpt_fail("%s%s is missing", prefix, name);
}

/* A feature is named by its symbol, in the second column where there is one. */
static dpt_error *read_names(dpt_pool *pool, const char *path, bool features, dpt_names *names)
{
    DPT_SCOPED_POOL(scratch);
    dpt_lines lines;
    DPT_TRY(dpt_lines_open(scratch, path, &lines));
    for (;;) {
        DPT_TRY(dpt_lines_next(&lines));
        if (lines.ended) {
            return NULL;
        }
        char *rest = lines.line.data;
        const char *name = strsep(&rest, "\t");
        name = features && rest ? strsep(&rest, "\t") : name;
        if (lines.line.size) {
            DPT_TRY(features ? dpt_add_unique_name(pool, names, name)
                             : dpt_names_add(pool, names, name, strlen(name)));
        }
    }
}

/* Reads the next line that is no comment as three numbers; `found` is false at the end. */
static dpt_error *read_triple(dpt_lines *lines, int64_t *a, int64_t *b, double *c, bool *found)
{
    char *rest;
    do {
        DPT_TRY(dpt_lines_next(lines));
        rest = dpt_trim(lines->line.data);
    } while (!lines->ended && (*rest == '%' || !*rest));
    *found = !lines->ended;
    char *words[4] = {0};
    char *state = NULL;
    for (int i = 0; *found && i < 4; i++) {
        words[i] = strtok_r(i ? NULL : rest, " \t", &state);
    }
    if (*found && (!words[2] || words[3] || !dpt_parse_integer(words[0], a) ||
                   !dpt_parse_integer(words[1], b) || !dpt_parse_real(words[2], c))) {
        return dpt_fail("line %" PRId64 " is not two whole numbers and a value", lines->number);
    }
    return NULL;
}

static dpt_error *read_entries(dpt_lines *lines, double announced, dpt_entries *entries)
{
    for (bool found = true; found;) {
        int64_t gene = 0;
        int64_t cell = 0;
        double value = 0;
        DPT_TRY(read_triple(lines, &gene, &cell, &value, &found));
        if (found) {
            dpt_error *error =
                dpt_entries_add(entries, dpt_max(cell, 0) - 1, dpt_max(gene, 0) - 1, value);
            DPT_TRY(dpt_context(error, "line %" PRId64, lines->number));
        }
    }
    if ((double)entries->count != announced) {
        return dpt_fail("it has %" PRId64 " entries where its header says %.0f", entries->count,
                        announced);
    }
    return NULL;
}

static dpt_error *read_matrix(dpt_pool *pool, const char *path, int64_t cells, int64_t genes,
                              dpt_source *source)
{
    DPT_SCOPED_POOL(scratch);
    dpt_lines lines;
    DPT_TRY(dpt_lines_open(scratch, path, &lines));
    DPT_TRY(dpt_lines_next(&lines));
    const char *banner = lines.line.data;
    bool integers = strcasestr(banner, "integer") != NULL;
    if (!strcasestr(banner, "MatrixMarket") || !strcasestr(banner, "coordinate") ||
        !strcasestr(banner, "general") || !(integers || strcasestr(banner, "real"))) {
        return dpt_fail("not a general Matrix Market file of integer or real coordinates");
    }
    int64_t rows = 0;
    int64_t columns = 0;
    double announced = 0;
    bool found;
    DPT_TRY(read_triple(&lines, &rows, &columns, &announced, &found));
    if (rows != genes || columns != cells) {
        return dpt_fail("it is %" PRId64 " x %" PRId64 ", but there are %" PRId64
                        " features and %" PRId64 " barcodes",
                        rows, columns, genes, cells);
    }
    DPT_TRY(dpt_entries_open(pool, cells, genes, integers ? DPT_I32 : DPT_F32, source->state,
                             &source->field));
    return read_entries(&lines, announced, source->state);
}

static dpt_error *read_sample(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    return dpt_entries_row(source->state, sample, cell);
}

dpt_error *dpt_tenx_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    if (request.part) {
        return dpt_fail("10x output has one matrix and no parts; leave out ':%s'", request.part);
    }
    char *prefix;
    char *path;
    dpt_names barcodes = {0};
    dpt_names features = {0};
    DPT_TRY(find_prefix(pool, request.path, &prefix));
    DPT_TRY(find_file(pool, prefix, "barcodes.tsv", "barcodes.tsv", &path));
    DPT_TRY(dpt_context(read_names(pool, path, false, &barcodes), "%s", dpt_path_name(path)));
    if (request.aspect != DPT_CONTENT) {
        dpt_source_of_names(&barcodes, source);
        return NULL;
    }
    DPT_TRY(find_file(pool, prefix, "features.tsv", "genes.tsv", &path));
    DPT_TRY(dpt_context(read_names(pool, path, true, &features), "%s", dpt_path_name(path)));
    dpt_entries *entries;
    DPT_TRY(DPT_NEW(pool, entries, 1));
    *source = (dpt_source){.samples = barcodes.count, .read = read_sample, .state = entries};
    DPT_TRY(find_file(pool, prefix, matrix_name, matrix_name, &path));
    DPT_TRY(dpt_context(read_matrix(pool, path, barcodes.count, features.count, source), "%s",
                        dpt_path_name(path)));
    source->field.features = features;
    return NULL;
}
