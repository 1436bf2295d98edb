#include "base/text.h"
#include "dpt-shard/shard.h"

#include <inttypes.h>

static bool as_json;

static const cli_option options[] = {
    {"json", 0, CLI_FLAG, &as_json, NULL, "print one JSON object"},
    {0},
};

/* A stream has no totals up front, and reading it to its end also shows that it is whole. */
static dpt_error *add_up(dpt_reader *reader)
{
    dpt_schema *schema = &reader->schema;
    for (int64_t i = 0; reader->set && i < reader->set->shard_count; i++) {
        reader->shards_read++;
        reader->bytes_read += reader->set->shards[i].bytes;
    }
    while (!reader->set && reader->position < schema->samples) {
        DPT_TRY(dpt_reader_next(reader));
        for (int i = 0; i < schema->count; i++) {
            schema->fields[i].missing += dpt_count_missing(&schema->fields[i], reader->cells[i]);
        }
    }
    return NULL;
}

static void print_field(const dpt_field *field)
{
    if (field->layout == DPT_TEXT) {
        printf("  %-10s text", field->name);
    } else if (field->layout == DPT_MOLECULE) {
        printf("  %-10s molecules of up to %" PRId64 " atoms", field->name, field->shape.size[0]);
    } else if (field->classes.count) {
        printf("  %-10s %" PRId64 " classes: %s", field->name, field->classes.count,
               dpt_names_phrase(&field->classes).text);
    } else {
        printf("  %-10s %s, %s, %s%s", field->name, dpt_dtypes[field->dtype].name,
               dpt_shape_phrase(field->shape).text, dpt_layout_names[field->layout],
               field->features.count ? ", named features" : "");
    }
    printf("%s%s%s", field->scaled ? ", scaled" : "", *field->orientation ? ", axes " : "",
           field->orientation);
    if (field->missing) {
        printf("; %" PRId64 " missing", field->missing);
    }
    putchar('\n');
}

static dpt_error *run(cli_call *call)
{
    dpt_reader *reader;
    DPT_TRY(open_operand(call, &reader));
    DPT_TRY(add_up(reader));
    const dpt_schema *schema = &reader->schema;
    if (as_json) {
        json_t *info;
        DPT_TRY(dpt_json_pack(call->pool, &info, "o", dpt_schema_to_json(schema)));
        DPT_TRY(dpt_json_set(info, "shards", json_integer(reader->shards_read)));
        DPT_TRY(dpt_json_set(info, "bytes", json_integer(reader->bytes_read)));
        return cli_print_json(info, 0);
    }
    printf("%s: %" PRId64 "%s sample%s in %" PRId64 " shard%s, %s\n", reader->name, schema->samples,
           schema->synthetic ? " synthetic" : "", dpt_plural(schema->samples), reader->shards_read,
           dpt_plural(reader->shards_read), dpt_bytes_phrase((double)reader->bytes_read).text);
    for (int i = 0; i < schema->count; i++) {
        print_field(&schema->fields[i]);
    }
    for (int64_t i = 0; i < schema->commands.count; i++) {
        printf("%s %s\n", i ? "then by" : "made by", schema->commands.items[i]);
    }
    return NULL;
}

const cli_command info_command = {
    .name = "info",
    .synopsis = "[--json] [DATASET]",
    .summary = "Describe a data set.",
    .options = {options},
    .most_operands = 1,
    .run = run,
};
