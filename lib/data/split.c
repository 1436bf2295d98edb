/* Units (samples, or groups of them) are lined up, and the line is cut where the fractions say.
 * To stratify, each stratum is spread evenly along the line. */
#include "data/split.h"

#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct unit {
    int64_t index, size, stratum;
    double place;
};

struct line {
    struct unit *units;
    int64_t count, strata;
    int64_t *unit_of; /* each sample's */
};

/* Numbers the distinct values of a field in the order in which they first appear. */
struct numbering {
    int field;
    dpt_names seen;
};

static dpt_error *start_numbering(const dpt_reader *reader, const char *option, const char *name,
                                  struct numbering *numbering)
{
    *numbering = (struct numbering){.field = -1};
    if (!name) {
        return NULL;
    }
    DPT_TRY(dpt_context(dpt_schema_require(&reader->schema, name, &numbering->field), "%s: %s",
                        option, reader->name));
    const dpt_field *field = &reader->schema.fields[numbering->field];
    if (field->layout == DPT_SPARSE || dpt_shape_count(field->shape) != 1) {
        return dpt_fail("%s needs one value per sample, but %s has shape %s", option, name,
                        dpt_shape_phrase(field->shape).text);
    }
    return NULL;
}

static dpt_error *number_of(dpt_pool *pool, const dpt_reader *reader, struct numbering *numbering,
                            int64_t *number)
{
    if (numbering->field < 0) {
        return NULL;
    }
    const dpt_field *field = &reader->schema.fields[numbering->field];
    dpt_cell cell = reader->cells[numbering->field];
    if (field->layout == DPT_TEXT) {
        return dpt_names_intern(pool, &numbering->seen, cell.values, (size_t)cell.count, number);
    }
    int64_t bits = 0;
    dpt_convert(dpt_dtype_is_float(field->dtype) ? DPT_F64 : DPT_I64, &bits, field->dtype,
                cell.values, 1);
    dpt_phrase key = dpt_phrase_of("%016" PRIx64, (uint64_t)bits);
    return dpt_names_intern(pool, &numbering->seen, key.text, 16, number);
}

static dpt_error *gather_units(dpt_pool *pool, const dpt_split_rule *rule, dpt_reader *reader,
                               struct line *line)
{
    struct numbering groups;
    struct numbering strata;
    DPT_TRY(start_numbering(reader, "--by", rule->by, &groups));
    DPT_TRY(start_numbering(reader, "--stratify", rule->stratify, &strata));
    DPT_TRY(DPT_NEW(pool, line->units, reader->schema.samples));
    DPT_TRY(DPT_NEW(pool, line->unit_of, reader->schema.samples));
    for (int64_t sample = 0; sample < reader->schema.samples; sample++) {
        int64_t unit = sample;
        int64_t stratum = 0;
        if (rule->by || rule->stratify) {
            DPT_TRY(dpt_reader_next(reader));
        }
        DPT_TRY(number_of(pool, reader, &groups, &unit));
        DPT_TRY(number_of(pool, reader, &strata, &stratum));
        if (unit == line->count) {
            line->units[line->count++] = (struct unit){.index = unit, .stratum = stratum};
        }
        line->units[unit].size++;
        line->unit_of[sample] = unit;
    }
    line->strata = dpt_max(1, strata.seen.count);
    if (line->strata > 20 && line->strata > line->count / 2) {
        return dpt_fail("--stratify needs classes, but %s has %" PRId64
                        " different values; pack a column of bins for it",
                        rule->stratify, line->strata);
    }
    return NULL;
}

static int compare_places(const void *left, const void *right)
{
    const struct unit *a = left;
    const struct unit *b = right;
    if (a->place != b->place) {
        return a->place < b->place ? -1 : 1;
    }
    return (a->index > b->index) - (a->index < b->index);
}

static dpt_error *line_up(dpt_pool *pool, const dpt_split_rule *rule, struct line *line)
{
    double *sizes;
    double *passed;
    DPT_TRY(DPT_NEW(pool, sizes, line->strata));
    DPT_TRY(DPT_NEW(pool, passed, line->strata));
    uint64_t key = dpt_random_key(rule->seed, DPT_FOR_SPLIT);
    for (int64_t i = 0; i < line->count; i++) {
        line->units[i].place = rule->ordered ? 0 : dpt_random_uniform(key, (uint64_t)i);
        sizes[line->units[i].stratum] += (double)line->units[i].size;
    }
    qsort(line->units, (size_t)line->count, sizeof *line->units, compare_places);
    for (int64_t i = 0; i < line->count; i++) {
        struct unit *unit = &line->units[i];
        unit->place = (passed[unit->stratum] + (double)unit->size / 2) / sizes[unit->stratum];
        passed[unit->stratum] += (double)unit->size;
    }
    qsort(line->units, (size_t)line->count, sizeof *line->units, compare_places);
    return NULL;
}

/* The first unit whose middle lies beyond this many samples, kept within two bounds. */
static int64_t cut_at(const struct line *line, int64_t samples, int64_t least, int64_t most)
{
    int64_t cut = 0;
    for (int64_t passed = 0; cut < line->count && 2 * passed + line->units[cut].size < 2 * samples;
         cut++) {
        passed += line->units[cut].size;
    }
    return dpt_max(least, dpt_min(cut, most));
}

/* The bounds leave a unit for every part, however large the groups are. */
static dpt_range find_valid(const dpt_split_rule *rule, const struct line *line, int64_t samples,
                            int64_t *test_start)
{
    int64_t before_test = samples - llround(rule->test * (double)samples);
    int64_t needed = rule->folds ? rule->folds : 2;
    *test_start = cut_at(line, before_test, needed, line->count - (rule->test > 0));
    if (!rule->folds) {
        int64_t start =
            cut_at(line, before_test - llround(rule->valid * (double)samples), 1, *test_start - 1);
        return (dpt_range){start, *test_start - start};
    }
    dpt_range units = {0};
    for (int64_t fold = 0; fold <= rule->fold; fold++) {
        dpt_range share = dpt_share(before_test, fold, rule->folds);
        units.first += units.count;
        int64_t most = *test_start - (rule->folds - 1 - fold);
        int64_t least = fold == rule->folds - 1 ? most : units.first + 1;
        units.count = cut_at(line, share.first + share.count, least, most) - units.first;
    }
    return units;
}

dpt_error *dpt_split_assign(dpt_pool *pool, const dpt_split_rule *rule, dpt_reader *reader,
                            uint8_t **parts)
{
    DPT_SCOPED_POOL(scratch);
    int64_t samples = reader->schema.samples;
    struct line line = {0};
    DPT_TRY(gather_units(scratch, rule, reader, &line));
    if (line.count - (rule->test > 0) < (rule->folds ? rule->folds : 2)) {
        return dpt_fail("%s has only %" PRId64 " %s%s, too few for this split", reader->name,
                        line.count, rule->by ? "group" : "sample", dpt_plural(line.count));
    }
    DPT_TRY(line_up(scratch, rule, &line));
    int64_t test_start;
    dpt_range valid = find_valid(rule, &line, samples, &test_start);
    uint8_t *part_of_unit;
    DPT_TRY(DPT_NEW(scratch, part_of_unit, line.count));
    for (int64_t i = 0; i < line.count; i++) {
        uint8_t part =
            i >= valid.first && i < valid.first + valid.count ? DPT_VALID_PART : DPT_TRAIN_PART;
        part_of_unit[line.units[i].index] = i >= test_start ? DPT_TEST_PART : part;
    }
    DPT_TRY(DPT_NEW(pool, *parts, samples));
    for (int64_t sample = 0; sample < samples; sample++) {
        (*parts)[sample] = part_of_unit[line.unit_of[sample]];
    }
    return NULL;
}
