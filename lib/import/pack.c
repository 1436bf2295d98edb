#include "import/pack.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "import/pairing.h"
#include "import/template.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Gives what a pattern matches in natural order. A file's exact name is never a pattern. */
static dpt_error *expand(dpt_pool *pool, const char *pattern, dpt_names *paths)
{
    *paths = (dpt_names){0};
    if (dpt_exists(pattern)) {
        return dpt_names_add(pool, paths, pattern, strlen(pattern));
    }
    glob_t found;
    int status = glob(pattern, GLOB_NOSORT | GLOB_TILDE, NULL, &found);
    if (status != 0) {
        return status == GLOB_NOMATCH ? NULL
                                      : dpt_fail("cannot list the files that match %s", pattern);
    }
    dpt_error *error = NULL;
    for (size_t i = 0; !error && i < found.gl_pathc; i++) {
        error = dpt_names_add(pool, paths, found.gl_pathv[i], strlen(found.gl_pathv[i]));
    }
    globfree(&found);
    dpt_names_sort(paths, dpt_compare_natural);
    return error;
}

/* Both a path and a part may hold colons, so the part starts after the longest path that exists. */
static dpt_error *find_files(dpt_pool *pool, const char *text, dpt_names *paths, const char **part)
{
    char *path;
    DPT_TRY(dpt_format(pool, &path, "%s", text));
    for (*part = NULL;;) {
        DPT_TRY(expand(pool, path, paths));
        char *colon = strrchr(path, ':');
        if (paths->count || !colon) {
            break;
        }
        *colon = '\0';
        *part = colon[1] || *part ? text + (colon - path) + 1 : NULL;
    }
    if (paths->count == 0 && strpbrk(path, "*?[")) {
        return dpt_fail("no file matches %s", path);
    }
    return paths->count ? NULL : dpt_names_add(pool, paths, path, strlen(path));
}

static dpt_error *add_files(dpt_pool *pool, dpt_input *input, const char *text, bool named_by_path)
{
    dpt_names paths;
    const char *part;
    DPT_TRY(find_files(pool, text, &paths, &part));
    named_by_path |= paths.count > 1 && strcmp(dpt_path_name(paths.items[0]),
                                               dpt_path_name(paths.items[paths.count - 1])) == 0;
    for (int64_t i = 0; i < paths.count; i++) {
        DPT_TRY(dpt_input_add(input, (dpt_source_request){.path = paths.items[i],
                                                          .part = part,
                                                          .named_by_path = named_by_path}));
    }
    return NULL;
}

static dpt_error *check_all_exist(const dpt_names *texts, const char *table)
{
    int64_t absent = 0;
    int64_t first = 0;
    for (int64_t row = texts->count - 1; row >= 0; row--) {
        DPT_SCOPED_POOL(scratch);
        dpt_names paths = {0};
        const char *part;
        dpt_error *unmatched = find_files(scratch, texts->items[row], &paths, &part);
        if (unmatched || !paths.items || access(paths.items[0], F_OK) != 0) {
            absent++;
            first = row;
        }
        dpt_error_free(unmatched);
    }
    if (absent) {
        return dpt_fail("%s: there is no file for %" PRId64 " of its %" PRId64
                        " rows; the first is %s, for row %" PRId64 " after the header",
                        table, absent, texts->count, texts->items[first], first + 1);
    }
    return NULL;
}

static dpt_error *add_template(dpt_pool *pool, dpt_input *input, const char *text,
                               const dpt_names *tables)
{
    dpt_names texts = {0};
    const char *table = NULL;
    DPT_TRY(dpt_template_fill(pool, text, tables, &table, &texts));
    input->by_template = true;
    DPT_TRY(check_all_exist(&texts, table));
    for (int64_t row = 0; row < texts.count; row++) {
        int64_t before = input->samples;
        DPT_TRY(add_files(pool, input, texts.items[row], !strchr(dpt_path_name(text), '{')));
        if (input->samples != before + 1) {
            return dpt_fail("%s gives %" PRId64 " samples, but a row of %s needs one",
                            texts.items[row], input->samples - before, table);
        }
    }
    return NULL;
}

static dpt_error *find_tables(dpt_pool *pool, char *const *operands, int count, dpt_names *tables)
{
    for (int i = 0; i < count; i++) {
        const char *equals = strchr(operands[i], '=');
        if (!equals || !equals[1]) {
            return dpt_fail_usage(
                "'%s' is not NAME=FILE[:PART]; the input is x and the target y, as in x=data.npy",
                operands[i]);
        }
        dpt_names paths = {0};
        const char *part;
        DPT_TRY(dpt_is_template(equals + 1) ? NULL : find_files(pool, equals + 1, &paths, &part));
        if (paths.count == 1 && dpt_is_table(paths.items[0])) {
            DPT_TRY(dpt_names_unite(pool, tables, &paths));
        }
    }
    return NULL;
}

/* The fields keep the order of the command. x is read first, as it decides which rows count. */
static dpt_error *add_operand(dpt_pool *pool, dpt_pack *pack, const char *operand, bool first_round,
                              const dpt_names *tables, dpt_pack_options *options)
{
    int length = (int)strcspn(operand, "=");
    const char *text = operand + length + 1;
    char *name;
    DPT_TRY(dpt_format(pool, &name, "%.*s", length, operand));
    DPT_TRY(dpt_field_check_name(name));
    int field = dpt_schema_find(&pack->schema, name);
    if (field < 0) {
        field = pack->schema.count;
        DPT_TRY(dpt_schema_add(pool, &pack->schema, (dpt_field){.name = name}));
        DPT_TRY(dpt_input_open(pool, name, options, &pack->inputs[field]));
    }
    if (first_round != (strcmp(name, "x") == 0)) {
        return NULL;
    }
    dpt_input *input = &pack->inputs[field];
    DPT_TRY(dpt_is_template(text) ? add_template(pool, input, text, tables)
                                  : add_files(pool, input, text, false));
    pack->schema.fields[field] = input->field;
    return NULL;
}

/* A field that the files of x supply, unless the command names its own. */
static dpt_error *add_default(dpt_pool *pool, dpt_pack *pack, const char *name, dpt_aspect aspect)
{
    int x = dpt_schema_find(&pack->schema, "x");
    if (x < 0 || dpt_schema_find(&pack->schema, name) >= 0) {
        return NULL;
    }
    dpt_input *input = &pack->inputs[pack->schema.count];
    DPT_TRY(dpt_input_open(pool, name, pack->inputs[x].options, input));
    DPT_TRY(dpt_input_add_aspect(input, &pack->inputs[x], aspect));
    return input->samples ? dpt_schema_add(pool, &pack->schema, input->field) : NULL;
}

static dpt_error *report_options(const dpt_pack *pack, const dpt_pack_options *options)
{
    const dpt_cohort *cohort = &options->cohort;
    if (cohort->turned) {
        dpt_note("turned the axes of %" PRId64 " volume%s to %s, first those of %s", cohort->turned,
                 dpt_plural(cohort->turned), cohort->orientation, cohort->first_turned.text);
    }
    if (cohort->unoriented && cohort->turned) {
        return dpt_fail("%s has neither sform nor qform, so it cannot be turned with the others, "
                        "and might no longer fit them",
                        cohort->first_unoriented.text);
    }
    if (cohort->unoriented && *cohort->orientation) {
        dpt_warn("%" PRId64 " volume%s without sform or qform cannot be turned to %s, first %s",
                 cohort->unoriented, dpt_plural(cohort->unoriented), cohort->orientation,
                 cohort->first_unoriented.text);
    }
    int most_axes = 0;
    for (int i = 0; i < pack->schema.count; i++) {
        most_axes = (int)dpt_max(most_axes, pack->schema.fields[i].shape.axes);
    }
    if (options->resize.axes > most_axes) {
        return dpt_fail_usage("--resize gives %d sizes, but no field has that many axes",
                              options->resize.axes);
    }
    return NULL;
}

dpt_error *dpt_pack_open(dpt_pool *pool, char *const *operands, int count,
                         dpt_pack_options *options, dpt_pack *pack)
{
    *pack = (dpt_pack){0};
    dpt_names tables = {0};
    DPT_TRY(DPT_NEW(pool, pack->inputs, count + 2));
    DPT_TRY(find_tables(pool, operands, count, &tables));
    options->screening.pool = pool;
    for (int i = 0; i < 2 * count; i++) {
        DPT_TRY(add_operand(pool, pack, operands[i % count], i < count, &tables, options));
    }
    DPT_TRY(report_options(pack, options));
    const dpt_input *first = pack->inputs;
    for (const dpt_input *input = first; input < first + pack->schema.count; input++) {
        if (input->samples != first->samples) {
            return dpt_fail("%s has %" PRId64 " samples (%s) but %s has %" PRId64 " (%s); %s",
                            first->field.name, first->samples, dpt_input_path(first),
                            input->field.name, input->samples, dpt_input_path(input),
                            tables.count && !first->by_template &&
                                    (first->piece_count > 1 || input->piece_count > 1)
                                ? "to pair files with a table's rows, name them by a column, as in "
                                  "x='t1/{ID}.nii.gz'"
                                : "every field needs one entry per sample, along its first axis");
        }
    }
    pack->schema.samples = first->samples - options->screening.bad_count;
    if (pack->schema.samples == 0) {
        return dpt_fail("every record is bad, so nothing is left to pack");
    }
    int x = dpt_schema_find(&pack->schema, "x");
    for (int i = 0; x >= 0 && i < pack->schema.count; i++) {
        DPT_TRY(i == x ? NULL : dpt_check_pairing(&pack->inputs[x], &pack->inputs[i]));
    }
    DPT_TRY(add_default(pool, pack, "id", DPT_IDS));
    return add_default(pool, pack, "time", DPT_TIMES);
}

dpt_error *dpt_pack_write(dpt_pack *pack, dpt_writer *writer)
{
    DPT_SCOPED_POOL(scratch);
    dpt_cell *cells;
    DPT_TRY(DPT_NEW(scratch, cells, pack->schema.count));
    const dpt_screening *screening = &pack->inputs->options->screening;
    const dpt_input *faulty = NULL;
    for (int64_t sample = 0; sample < pack->inputs->samples; sample++) {
        bool is_bad = dpt_is_dropped(screening, sample);
        for (int i = 0; i < pack->schema.count; i++) {
            dpt_input *input = &pack->inputs[i];
            DPT_TRY(is_bad ? dpt_input_skip(input) : dpt_input_next(input, &cells[i]));
            faulty = !faulty && input->missing && !input->options->fill ? input : faulty;
        }
        if (!faulty && !is_bad) {
            DPT_TRY(dpt_writer_add(writer, cells));
        }
    }
    if (faulty) {
        return dpt_fail("%s has %" PRId64 " missing or infinite value%s, the first in %s; give "
                        "--fill V to replace them, or --fill nan to keep them",
                        faulty->field.name, faulty->missing, dpt_plural(faulty->missing),
                        faulty->first_missing.text);
    }
    if (screening->skip_bad) {
        dpt_note("dropped %" PRId64 " bad record%s of %" PRId64, screening->bad_count,
                 dpt_plural(screening->bad_count), pack->inputs->samples);
    }
    if (screening->flat) {
        dpt_note("no 3-D coordinates in %" PRId64 " of %" PRId64
                 " molecules; only a teacher needs them",
                 screening->flat, pack->schema.samples);
    }
    for (const dpt_input *input = pack->inputs; input < pack->inputs + pack->schema.count;
         input++) {
        if (input->missing) {
            dpt_note("%s: %" PRId64 " missing value%s %s", input->field.name, input->missing,
                     dpt_plural(input->missing),
                     dpt_input_fills(input)
                         ? dpt_phrase_of("replaced with %s", input->options->fill).text
                         : "kept");
        }
    }
    return NULL;
}
