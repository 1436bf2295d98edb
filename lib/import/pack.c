#include "import/pack.h"

#include "base/file.h"
#include "base/text.h"
#include "import/pairing.h"

#include <glob.h>
#include <inttypes.h>
#include <string.h>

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

static dpt_error *add_operand(dpt_pool *pool, dpt_pack *pack, const char *operand, const char *fill)
{
    const char *equals = strchr(operand, '=');
    if (!equals || !equals[1]) {
        return dpt_fail_usage(
            "'%s' is not NAME=FILE[:PART]; the input is x and the target y, as in x=data.npy",
            operand);
    }
    char *name;
    DPT_TRY(dpt_format(pool, &name, "%.*s", (int)(equals - operand), operand));
    DPT_TRY(dpt_field_check_name(name));
    int field = dpt_schema_find(&pack->schema, name);
    if (field < 0) {
        field = pack->schema.count;
        DPT_TRY(dpt_schema_add(pool, &pack->schema, (dpt_field){.name = name}));
        DPT_TRY(dpt_input_open(pool, name, fill, &pack->inputs[field]));
    }
    dpt_names paths;
    const char *part;
    DPT_TRY(find_files(pool, equals + 1, &paths, &part));
    for (int64_t i = 0; i < paths.count; i++) {
        DPT_TRY(dpt_input_add(&pack->inputs[field],
                              (dpt_source_request){.path = paths.items[i], .part = part}));
    }
    pack->schema.fields[field] = pack->inputs[field].field;
    return NULL;
}

static dpt_error *add_default_ids(dpt_pool *pool, dpt_pack *pack)
{
    int x = dpt_schema_find(&pack->schema, "x");
    if (x < 0 || dpt_schema_find(&pack->schema, "id") >= 0) {
        return NULL;
    }
    dpt_input *ids = &pack->inputs[pack->schema.count];
    DPT_TRY(dpt_input_open(pool, "id", NULL, ids));
    DPT_TRY(dpt_input_add_aspect(ids, &pack->inputs[x], DPT_IDS));
    return ids->samples ? dpt_schema_add(pool, &pack->schema, ids->field) : NULL;
}

dpt_error *dpt_pack_open(dpt_pool *pool, char *const *operands, int count, const char *fill,
                         dpt_pack *pack)
{
    *pack = (dpt_pack){0};
    DPT_TRY(DPT_NEW(pool, pack->inputs, count + 1));
    for (int i = 0; i < count; i++) {
        DPT_TRY(add_operand(pool, pack, operands[i], fill));
    }
    const dpt_input *first = pack->inputs;
    for (const dpt_input *input = first; input < first + pack->schema.count; input++) {
        if (input->samples != first->samples) {
            return dpt_fail("%s has %" PRId64 " samples (%s) but %s has %" PRId64
                            " (%s); every field needs one entry per sample, along its first axis",
                            first->field.name, first->samples, dpt_input_path(first),
                            input->field.name, input->samples, dpt_input_path(input));
        }
    }
    pack->schema.samples = first->samples;
    int x = dpt_schema_find(&pack->schema, "x");
    for (int i = 0; x >= 0 && i < pack->schema.count; i++) {
        DPT_TRY(i == x ? NULL : dpt_check_pairing(&pack->inputs[x], &pack->inputs[i]));
    }
    return add_default_ids(pool, pack);
}

dpt_error *dpt_pack_write(dpt_pack *pack, dpt_writer *writer)
{
    DPT_SCOPED_POOL(scratch);
    dpt_cell *cells;
    DPT_TRY(DPT_NEW(scratch, cells, pack->schema.count));
    const dpt_input *faulty = NULL;
    for (int64_t sample = 0; sample < pack->schema.samples; sample++) {
        for (int i = 0; i < pack->schema.count; i++) {
            dpt_input *input = &pack->inputs[i];
            DPT_TRY(dpt_input_next(input, &cells[i]));
            faulty = !faulty && input->missing && !input->fill ? input : faulty;
        }
        if (!faulty) {
            DPT_TRY(dpt_writer_add(writer, cells));
        }
    }
    if (faulty) {
        return dpt_fail("%s has %" PRId64 " missing or infinite value%s, the first in %s; give "
                        "--fill V to replace them, or --fill nan to keep them",
                        faulty->field.name, faulty->missing, dpt_plural(faulty->missing),
                        faulty->first_missing.text);
    }
    return NULL;
}
