/* HDF5 files: plain datasets, and the conventions of AnnData (.h5ad) and 10x (.h5) on top. */
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "import/choice.h"
#include "import/hdf5/h5.h"
#include "import/limits.h"
#include "import/stack.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { MOST_LISTED = 10000 };

/* A column that is kept as two arrays: codes with their categories, or values with a mask. */
struct coded {
    dpt_source values, mask;
    dpt_names categories;
    double number;
};

static dpt_error *read_texts(dpt_pool *pool, dpt_source *source, bool unique, dpt_names *names)
{
    if (source->field.layout == DPT_SPARSE || source->field.shape.axes > 0) {
        return dpt_fail("a list of names has more than one axis");
    }
    if (source->samples > DPT_MOST_NAMES) {
        return dpt_fail("it has %" PRId64 " features or categories, and the limit is %d",
                        source->samples, DPT_MOST_NAMES);
    }
    dpt_buffer text = {.pool = pool};
    for (int64_t i = 0; i < source->samples; i++) {
        dpt_cell cell;
        DPT_TRY(source->read(source, i, &cell));
        text.size = 0;
        DPT_TRY(dpt_cell_as_text(&source->field, cell, &text));
        DPT_TRY(unique ? dpt_add_unique_name(pool, names, text.data)
                       : dpt_names_add(pool, names, text.data, text.size));
    }
    return NULL;
}

static dpt_error *read_category(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    struct coded *coded = source->state;
    DPT_TRY(coded->values.read(&coded->values, sample, cell));
    double code = dpt_element(coded->values.field.dtype, cell->values, 0);
    if (!(code < (double)coded->categories.count)) {
        return dpt_fail("sample %" PRId64 " has the code %g, but there are %" PRId64 " categories",
                        sample + 1, code, coded->categories.count);
    }
    const char *name = code < 0 ? "" : coded->categories.items[(int64_t)code];
    *cell = (dpt_cell){.values = name, .count = (int64_t)strlen(name)};
    return NULL;
}

static dpt_error *read_masked(dpt_source *source, int64_t sample, dpt_cell *cell)
{
    struct coded *coded = source->state;
    DPT_TRY(coded->mask.read(&coded->mask, sample, cell));
    bool missing = dpt_element(coded->mask.field.dtype, cell->values, 0) != 0;
    DPT_TRY(coded->values.read(&coded->values, sample, cell));
    if (source->field.layout == DPT_TEXT) {
        cell->count = missing ? 0 : cell->count;
    } else {
        coded->number = missing ? NAN : dpt_element(coded->values.field.dtype, cell->values, 0);
        cell->values = &coded->number;
    }
    return NULL;
}

static bool has(hid_t file, const char *path, const char *child)
{
    return dpt_h5_kind(file, dpt_phrase_of("%s/%s", path, child).text) != H5I_BADID;
}

static bool is_masked(hid_t file, const char *path)
{
    return has(file, path, "values") && has(file, path, "mask");
}

static bool is_categorical(hid_t file, const char *path)
{
    return has(file, path, "codes") && has(file, path, "categories");
}

static bool is_column(const dpt_source *source)
{
    return source->field.layout == DPT_DENSE && source->field.shape.axes == 0;
}

/* An array, which may come with a mask. */
static dpt_error *open_array(dpt_pool *pool, hid_t file, const char *path, dpt_source *source)
{
    if (!is_masked(file, path)) {
        return dpt_h5_array(pool, file, path, source);
    }
    struct coded *coded;
    hid_t group;
    DPT_TRY(DPT_NEW(pool, coded, 1));
    DPT_TRY(dpt_h5_open(pool, file, path, &group));
    DPT_TRY(dpt_h5_array(pool, group, "values", &coded->values));
    DPT_TRY(dpt_h5_array(pool, group, "mask", &coded->mask));
    if (!is_column(&coded->mask) || coded->values.field.shape.axes > 0 ||
        coded->mask.samples != coded->values.samples) {
        return dpt_fail("its values and its mask do not fit each other");
    }
    *source = (dpt_source){.field = coded->values.field,
                           .samples = coded->values.samples,
                           .read = read_masked,
                           .state = coded};
    source->field.dtype = source->field.layout == DPT_TEXT ? DPT_U8 : DPT_F64;
    return NULL;
}

static dpt_error *open_categorical(dpt_pool *pool, hid_t file, const char *codes,
                                   const char *categories, dpt_source *source)
{
    struct coded *coded;
    dpt_source names = {0};
    DPT_TRY(DPT_NEW(pool, coded, 1));
    DPT_TRY(dpt_h5_array(pool, file, codes, &coded->values));
    DPT_TRY(open_array(pool, file, categories, &names));
    DPT_TRY(read_texts(pool, &names, false, &coded->categories));
    *source = (dpt_source){.field = {.layout = DPT_TEXT, .dtype = DPT_U8},
                           .samples = coded->values.samples,
                           .read = read_category,
                           .state = coded};
    return is_column(&coded->values) ? NULL : dpt_fail("its codes are not a list of numbers");
}

static dpt_error *open_part(dpt_pool *pool, hid_t file, const char *path, const char *spill,
                            dpt_source *source)
{
    if (dpt_h5_is_sparse(file, path)) {
        hid_t group;
        DPT_TRY(dpt_h5_open(pool, file, path, &group));
        return dpt_h5_sparse(pool, group, spill, source);
    }
    if (is_categorical(file, path)) {
        return open_categorical(pool, file, dpt_phrase_of("%s/codes", path).text,
                                dpt_phrase_of("%s/categories", path).text, source);
    }
    /* Where AnnData 0.7 and 0.6 keep the categories of a column. */
    static const char *const older[][2] = {{"obs/__categories/", ""}, {"uns/", "_categories"}};
    for (int i = 0; dpt_starts_with(path, "obs/") && i < DPT_COUNT(older); i++) {
        dpt_phrase categories =
            dpt_phrase_of("%s%s%s", older[i][0], path + strlen("obs/"), older[i][1]);
        if (dpt_h5_kind(file, categories.text) == H5I_DATASET) {
            return open_categorical(pool, file, path, categories.text, source);
        }
    }
    return open_array(pool, file, path, source);
}

static bool is_part(hid_t file, const char *path)
{
    return dpt_h5_has_array(file, path) || dpt_h5_is_sparse(file, path) ||
           is_categorical(file, path) || is_masked(file, path);
}

/* Lists what a PART could name, breadth first. */
static dpt_error *list_parts(dpt_pool *pool, hid_t file, dpt_names *parts)
{
    dpt_names waiting = {0};
    DPT_TRY(dpt_names_add(pool, &waiting, "", 0));
    for (int64_t next = 0; next < waiting.count && next < MOST_LISTED; next++) {
        DPT_SCOPED_POOL(scratch);
        const char *parent = waiting.items[next];
        hid_t object;
        dpt_names children;
        DPT_TRY(dpt_h5_open(scratch, file, *parent ? parent : "/", &object));
        DPT_TRY(dpt_h5_children(scratch, object, &children));
        for (int64_t i = 0; i < children.count; i++) {
            dpt_phrase path =
                dpt_phrase_of("%s%s%s", parent, *parent ? "/" : "", children.items[i]);
            bool whole = is_part(file, path.text);
            if (children.items[i][0] != '_' &&
                (whole || dpt_h5_kind(file, path.text) != H5I_BADID)) {
                DPT_TRY(
                    dpt_names_add(pool, whole ? parts : &waiting, path.text, strlen(path.text)));
            }
        }
    }
    return NULL;
}

static bool is_anndata(hid_t file)
{
    return has(file, "", "obs") && has(file, "", "var");
}

static dpt_error *find_part(dpt_pool *pool, hid_t file, const char *wish, const char **part)
{
    *part = wish ? wish + strspn(wish, "/") : "X";
    if ((wish || is_anndata(file)) && is_part(file, *part)) {
        return NULL;
    }
    dpt_names parts = {0};
    if (wish && **part && H5Lexists(file, *part, H5P_DEFAULT) > 0) {
        hid_t object;
        if (dpt_h5_kind(file, *part) == H5I_BADID) {
            return dpt_fail("%s is a link to something that is missing", *part);
        }
        DPT_TRY(dpt_h5_open(pool, file, *part, &object));
        DPT_TRY(dpt_h5_children(pool, object, &parts));
        return dpt_fail("%s is not one array; name some, as %s/a,b,c or %s/a..c, of %s", *part,
                        *part, *part, dpt_names_phrase(&parts).text);
    }
    DPT_TRY(list_parts(pool, file, &parts));
    if (wish) {
        return dpt_fail("it has no array '%s'; %s", wish, dpt_hint_among(*part, &parts).text);
    }
    if (parts.count == 1 && !is_anndata(file)) {
        *part = parts.items[0];
        return NULL;
    }
    dpt_buffer list = {.pool = pool};
    for (int64_t i = 0; i < parts.count; i++) {
        DPT_TRY(dpt_buffer_print(&list, "%s%s", i ? ", " : "", parts.items[i]));
    }
    return parts.count ? dpt_fail("name a part after a colon; it has %.4000s", list.data)
                       : dpt_fail("it holds no array%s", is_anndata(file) ? ", not even X" : "");
}

/* A piece without a group of its own is in that of the one before. */
static dpt_error *choose_siblings(dpt_pool *pool, hid_t file, const char *piece, dpt_phrase *group,
                                  dpt_names *paths)
{
    DPT_SCOPED_POOL(scratch);
    const char *name = dpt_path_name(piece);
    hid_t parent;
    dpt_names children;
    if (name > piece) {
        *group = dpt_phrase_of("%.*s", (int)(name - piece), piece);
    }
    if (dpt_h5_kind(file, *group->text ? group->text : "/") == H5I_BADID) {
        return dpt_fail("it has no group '%s'", group->text);
    }
    DPT_TRY(dpt_h5_open(scratch, file, *group->text ? group->text : "/", &parent));
    DPT_TRY(dpt_h5_children(scratch, parent, &children));
    if (H5Iget_type(parent) == H5I_GROUP) {
        dpt_names_sort(&children, dpt_compare_natural);
    }
    dpt_choice choice = {.pool = scratch, .names = &children, .noun = "array"};
    DPT_TRY(dpt_choose(&choice, name));
    for (int64_t i = 0; i < choice.count; i++) {
        char *path;
        DPT_TRY(dpt_format(scratch, &path, "%s%s", group->text + strspn(group->text, "/"),
                           children.items[choice.chosen[i]]));
        DPT_TRY(dpt_names_add(pool, paths, path, strlen(path)));
    }
    return NULL;
}

static dpt_error *find_parts(dpt_pool *pool, hid_t file, const char *wish, dpt_names *paths)
{
    const char *part;
    dpt_names pieces;
    dpt_phrase group = {""};
    if (!wish || !(strchr(wish, ',') || strstr(wish, "..")) || is_part(file, wish)) {
        DPT_TRY(find_part(pool, file, wish, &part));
        return dpt_names_add(pool, paths, part, strlen(part));
    }
    DPT_TRY(dpt_split(pool, wish, ",", &pieces));
    for (int64_t i = 0; i < pieces.count; i++) {
        DPT_TRY(choose_siblings(pool, file, pieces.items[i], &group, paths));
    }
    return paths->count ? NULL : dpt_fail("'%s' names no array", wish);
}

/* The index of one of AnnData's tables. */
static dpt_error *find_index(hid_t file, const char *table, dpt_phrase *path)
{
    DPT_SCOPED_POOL(scratch);
    hid_t object;
    if (dpt_h5_kind(file, table) == H5I_BADID) {
        return NULL;
    }
    DPT_TRY(dpt_h5_open(scratch, file, table, &object));
    dpt_phrase name = dpt_h5_text_attribute(object, "_index");
    *path = dpt_phrase_of("%s/%s", table, name.text[0] ? name.text : "index");
    return NULL;
}

/* Where the names of a part's samples or features are; empty if it has none. */
static dpt_error *find_names(hid_t file, const char *part, bool of_samples, dpt_phrase *path)
{
    *path = (dpt_phrase){""};
    bool raw = strcmp(part, "raw/X") == 0 || strcmp(part, "raw.X") == 0;
    bool genes = raw || strcmp(part, "X") == 0 || dpt_starts_with(part, "layers/");
    if (has(file, part, "barcodes")) {
        const char *features = has(file, part, "gene_names") ? "gene_names" : "features/name";
        *path = dpt_phrase_of("%s/%s", part, of_samples ? "barcodes" : features);
    } else if (is_anndata(file) && of_samples && (genes || dpt_starts_with(part, "obs"))) {
        DPT_TRY(find_index(file, "obs", path));
    } else if (is_anndata(file) && genes) {
        DPT_TRY(find_index(file, dpt_phrase_of("%.*svar", raw ? 4 : 0, part).text, path));
    }
    if (path->text[0] && !is_part(file, path->text)) {
        path->text[0] = '\0';
    }
    return NULL;
}

static dpt_error *name_features(dpt_pool *pool, hid_t file, const char *path, dpt_field *field)
{
    dpt_source names = {0};
    DPT_TRY(open_part(pool, file, path, NULL, &names));
    if (field->shape.axes != 1 || field->shape.size[0] != names.samples) {
        return dpt_fail("it names %" PRId64 " features, but a sample has shape %s", names.samples,
                        dpt_shape_phrase(field->shape).text);
    }
    return read_texts(pool, &names, true, &field->features);
}

static dpt_error *open_content(dpt_pool *pool, hid_t file, const char *part,
                               dpt_source_request request, dpt_source *source)
{
    dpt_phrase names;
    DPT_TRY(find_names(file, part, false, &names));
    DPT_TRY(open_part(pool, file, part, request.spill, source));
    DPT_TRY(request.findings ? dpt_h5_check_origins(file, part, request) : NULL);
    if (request.findings && (H5Aexists_by_name(file, part, "scale_factor", H5P_DEFAULT) > 0 ||
                             H5Aexists_by_name(file, part, "_FillValue", H5P_DEFAULT) > 0)) {
        dpt_warn("%s: %s is read as plain HDF5, without NetCDF's scaling and fill value; for "
                 "those, give the file the ending .nc",
                 request.path, part);
    }
    return names.text[0] ? dpt_context(name_features(pool, file, names.text, &source->field), "%s",
                                       names.text)
                         : NULL;
}

static dpt_error *offer_parts(dpt_pool *pool, hid_t file, dpt_source_request request)
{
    dpt_names parts = {0};
    DPT_TRY(list_parts(pool, file, &parts));
    for (int64_t i = 0; i < parts.count; i++) {
        DPT_SCOPED_POOL(scratch);
        dpt_source source;
        DPT_TRY(dpt_offer(request.offers, parts.items[i],
                          open_content(scratch, file, parts.items[i], request, &source), &source));
    }
    return NULL;
}

dpt_error *dpt_hdf5_open(dpt_pool *pool, dpt_source_request request, dpt_source *source)
{
    hid_t file;
    dpt_names parts = {0};
    DPT_TRY(dpt_h5_open_file(pool, request.path, &file));
    if (request.offers) {
        return offer_parts(pool, file, request);
    }
    DPT_TRY(find_parts(pool, file, request.part, &parts));
    if (request.aspect != DPT_CONTENT) {
        dpt_phrase names;
        DPT_TRY(find_names(file, parts.items[0], true, &names));
        return names.text[0]
                   ? dpt_context(open_part(pool, file, names.text, NULL, source), "%s", names.text)
                   : NULL;
    }
    dpt_source *members;
    DPT_TRY(DPT_NEW(pool, members, parts.count));
    for (int64_t i = 0; i < parts.count; i++) {
        DPT_TRY(dpt_context(open_content(pool, file, parts.items[i], request, &members[i]), "%s",
                            parts.items[i]));
    }
    return dpt_stack(pool, &parts, members, source);
}
