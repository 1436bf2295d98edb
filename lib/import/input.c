#include "import/input.h"

#include "base/calendar.h"
#include "base/text.h"
#include "data/writer.h"
#include "import/resize.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct dpt_piece {
    dpt_source_request request;
    int64_t samples;
};

static bool is_id(const dpt_input *input)
{
    return strcmp(input->field.name, "id") == 0;
}

static bool is_written_time(const dpt_input *input)
{
    return strcmp(input->field.name, "time") == 0 && input->source.field.layout == DPT_TEXT;
}

bool dpt_input_fills(const dpt_input *input)
{
    double number;
    const char *fill = input->options->fill;
    /* A frame without a time is a gap, and no frame of 1970. */
    return fill && !(dpt_parse_real(fill, &number) && isnan(number)) &&
           strcmp(input->field.name, "time") != 0;
}

dpt_error *dpt_input_open(dpt_pool *pool, const char *name, dpt_pack_options *options,
                          dpt_input *input)
{
    *input = (dpt_input){.pool = pool,
                         .field.name = name,
                         .options = options,
                         .open_piece = -1,
                         .filled.pool = pool};
    return dpt_pool_child(pool, &input->piece_pool);
}

static dpt_error *open_piece(dpt_input *input, int piece)
{
    input->adapter = NULL;
    if (input->open_piece == piece) {
        return NULL;
    }
    dpt_pool_clear(input->piece_pool);
    input->open_piece = piece;
    dpt_source_request request = input->pieces[piece].request;
    request.field = input->field.name;
    request.screening = &input->options->screening;
    request.cohort = &input->options->cohort;
    request.first_look = piece == input->piece_count;
    DPT_TRY(dpt_source_open(input->piece_pool, request, &input->source));
    dpt_field *field = &input->source.field;
    field->name = input->field.name;
    bool is_mask = strcmp(field->name, "x") != 0 && !dpt_dtype_is_float(field->dtype);
    return dpt_resize(input->piece_pool, input->options->resize, is_mask, &input->source);
}

static dpt_error *check_text(dpt_cell cell, int64_t sample)
{
    if (!dpt_is_utf8(cell.values, (size_t)cell.count)) {
        return dpt_fail("the text of sample %" PRId64
                        " is not UTF-8; convert the file, for example with iconv",
                        sample + 1);
    }
    return NULL;
}

static dpt_error *find_classes(dpt_input *input, dpt_field *field)
{
    dpt_source *source = &input->source;
    *field = (dpt_field){.name = field->name, .dtype = DPT_I64};
    for (int64_t sample = 0; sample < source->samples; sample++) {
        dpt_cell cell;
        int64_t position;
        DPT_TRY(source->read(source, sample, &cell));
        if (dpt_is_dropped(&input->options->screening, input->samples + sample)) {
            continue;
        }
        if (cell.count == 0 && dpt_input_fills(input)) {
            cell = (dpt_cell){.values = input->options->fill,
                              .count = (int64_t)strlen(input->options->fill)};
        }
        DPT_TRY(check_text(cell, sample));
        if (cell.count) {
            DPT_TRY(dpt_names_intern(input->piece_pool, &field->classes, cell.values,
                                     (size_t)cell.count, &position));
        }
    }
    return field->classes.count ? NULL : dpt_fail("all its values are missing");
}

/* Finds what the newest piece holds, and widens the field for it. */
static dpt_error *survey(dpt_input *input)
{
    DPT_TRY(open_piece(input, input->piece_count));
    if (input->source.samples == 0) {
        return NULL;
    }
    dpt_field field = input->source.field;
    if (is_id(input)) {
        if (field.layout == DPT_SPARSE || dpt_shape_count(field.shape) != 1) {
            return dpt_fail("id takes one name per sample, but this has shape %s",
                            dpt_shape_phrase(field.shape).text);
        }
        field = (dpt_field){.name = field.name, .layout = DPT_TEXT, .dtype = DPT_U8};
    } else if (is_written_time(input)) {
        field = (dpt_field){.name = field.name, .dtype = DPT_F64};
    } else if (field.layout == DPT_TEXT) {
        DPT_TRY(find_classes(input, &field));
    }
    if (field.dtype == DPT_F16 && input->options->fill) {
        field.dtype = DPT_F32; /* which holds any fill value */
    }
    if (input->samples == 0) {
        input->field = field;
        input->field.features = input->field.classes = (dpt_names){0};
        DPT_TRY(dpt_names_unite(input->pool, &input->field.classes, &field.classes));
        dpt_names_sort(&input->field.classes, strcmp);
        DPT_TRY(dpt_names_unite(input->pool, &input->field.features, &field.features));
    }
    if (field.shape.axes > 1 && !dpt_shape_alike(field.shape, input->field.shape)) {
        bool channels_differ =
            field.shape.axes > 2 && field.shape.size[0] != input->field.shape.size[0];
        return dpt_fail("a sample has shape %s, but in %s it has %s%s",
                        dpt_shape_phrase(field.shape).text, dpt_input_path(input),
                        dpt_shape_phrase(input->field.shape).text,
                        input->options->resize.axes || channels_differ
                            ? ""
                            : "; --resize brings images to one size");
    }
    return dpt_field_merge(input->pool, &input->field, &field);
}

dpt_error *dpt_input_add(dpt_input *input, dpt_source_request request)
{
    DPT_TRY(DPT_RESERVE(input->pool, input->pieces, input->piece_count + 1));
    struct dpt_piece *piece = &input->pieces[input->piece_count];
    piece->request = request;
    piece->request.verbatim = is_id(input);
    piece->request.first_row = input->samples;
    piece->request.known_names = input->known_names;
    DPT_TRY(dpt_context(survey(input), "%s", request.path));
    piece->samples = input->source.samples;
    input->samples += piece->samples;
    input->piece_count++;
    return NULL;
}

dpt_error *dpt_input_add_aspect(dpt_input *input, const dpt_input *named, dpt_aspect aspect)
{
    const char *lacking = NULL;
    for (int i = 0; i < named->piece_count; i++) {
        dpt_source_request request = named->pieces[i].request;
        request.aspect = aspect;
        request.known_samples = named->pieces[i].samples;
        DPT_TRY(dpt_input_add(input, request));
        if (input->source.samples == 0) {
            lacking = request.path;
            continue;
        }
        if (input->source.samples != named->pieces[i].samples) {
            return dpt_fail("%s: it has %" PRId64 " samples but names %" PRId64, request.path,
                            named->pieces[i].samples, input->source.samples);
        }
    }
    if (lacking && input->samples && aspect == DPT_TIMES) {
        return dpt_fail("%s has no time, unlike other files of %s, so gaps would go unseen; give "
                        "each frame one with time=FILE",
                        lacking, named->field.name);
    }
    input->samples = lacking ? 0 : input->samples;
    return NULL;
}

const char *dpt_input_path(const dpt_input *input)
{
    return input->pieces[0].request.path;
}

static dpt_error *fill_numbers(dpt_input *input, dpt_cell *cell)
{
    dpt_dtype dtype = input->field.dtype;
    double fill;
    if (!dpt_parse_real(input->options->fill, &fill) ||
        isinf(dtype == DPT_F64 ? fill : (float)fill)) {
        return dpt_fail_usage("%s has missing numbers, so --fill needs a number or nan, not '%s'",
                              input->field.name, input->options->fill);
    }
    fill = dpt_input_fills(input) ? fill : NAN;
    if (input->field.scaled) {
        input->scaling = dpt_cell_scaling(*cell);
        input->scaling.fill = fill;
        cell->scaling = &input->scaling;
        return NULL;
    }
    input->filled.size = 0;
    DPT_TRY(
        dpt_buffer_add(&input->filled, cell->values, (size_t)cell->count * dpt_dtype_size(dtype)));
    for (int64_t i = 0; i < cell->count; i++) {
        if (!isfinite(dpt_element(dtype, cell->values, i))) {
            dpt_convert(dtype, input->filled.data + (size_t)i * dpt_dtype_size(dtype), DPT_F64,
                        &fill, 1);
        }
    }
    cell->values = input->filled.data;
    return NULL;
}

static dpt_error *read_time(dpt_input *input, dpt_cell *cell)
{
    dpt_phrase text =
        dpt_phrase_of("%.*s", (int)dpt_min(cell->count, 100), (const char *)cell->values);
    *cell = (dpt_cell){.values = &input->time, .count = 1};
    if (!dpt_parse_time(text.text, &input->time)) {
        return dpt_fail("sample %" PRId64
                        ": '%s' is no time; write it as 2024-05-31T14:05:00, or as a number",
                        input->position + 1, text.text);
    }
    return NULL;
}

static dpt_error *read_cell(dpt_input *input, dpt_cell *cell)
{
    dpt_source *source = &input->source;
    DPT_TRY(source->read(source, input->position, cell));
    if (is_id(input)) {
        input->filled.size = 0;
        DPT_TRY(dpt_cell_as_text(&source->field, *cell, &input->filled));
        *cell = (dpt_cell){.values = input->filled.data, .count = (int64_t)input->filled.size};
        return check_text(*cell, input->position);
    }
    if (is_written_time(input)) {
        return read_time(input, cell);
    }
    if (source->field.layout == DPT_TEXT && cell->count == 0 && dpt_input_fills(input)) {
        *cell = (dpt_cell){.values = input->options->fill,
                           .count = (int64_t)strlen(input->options->fill)};
    }
    DPT_TRY(dpt_adapt(input->adapter, cell));
    int64_t missing = dpt_count_missing(&input->field, *cell);
    if (missing && !input->missing) {
        input->first_missing = dpt_phrase_of("sample %" PRId64 " of %s", input->position + 1,
                                             input->pieces[input->current].request.path);
    }
    input->missing += missing;
    return missing && input->options->fill && !input->field.classes.count
               ? fill_numbers(input, cell)
               : NULL;
}

static dpt_error *start_piece(dpt_input *input)
{
    DPT_TRY(open_piece(input, input->current));
    if (input->source.samples != input->pieces[input->current].samples) {
        return dpt_fail("it changed while it was being read");
    }
    return is_id(input) || is_written_time(input)
               ? NULL
               : dpt_adapter_open(input->piece_pool, &input->source.field, &input->field,
                                  &input->adapter);
}

static dpt_error *skip_cell(dpt_input *input, dpt_cell *cell)
{
    return input->source.read(&input->source, input->position, cell);
}

static dpt_error *advance(dpt_input *input, dpt_error *(*take)(dpt_input *, dpt_cell *),
                          dpt_cell *cell)
{
    if (input->position == input->pieces[input->current].samples) {
        input->current++;
        input->position = 0;
    }
    dpt_error *error = input->position == 0 ? start_piece(input) : NULL;
    DPT_TRY(dpt_context(error ? error : take(input, cell), "%s",
                        input->pieces[input->current].request.path));
    input->position++;
    return NULL;
}

dpt_error *dpt_input_next(dpt_input *input, dpt_cell *cell)
{
    return advance(input, read_cell, cell);
}

dpt_error *dpt_input_skip(dpt_input *input)
{
    return advance(input, skip_cell, &(dpt_cell){0});
}
