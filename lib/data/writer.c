#include "data/writer.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "data/dataset.h"
#include "data/stream.h"
#include "format/gzip.h"
#include "job/signals.h"

#include <inttypes.h>
#include <math.h>

enum { DEFAULT_SHARD_BYTES = 32 << 20 };

struct dpt_writer {
    const char *directory;
    dpt_draft *stream;
    dpt_schema schema;
    dpt_storage storage;
    dpt_shard_builder builder;
    json_t *entries;
    int64_t written;
    uint64_t digest; /* of the shard under way */
};

static dpt_error *write_index(const dpt_writer *writer)
{
    DPT_SCOPED_POOL(scratch);
    json_t *index;
    DPT_TRY(dpt_json_pack(scratch, &index, "{ss si}", "format", DPT_DATASET_FORMAT, "version",
                          DPT_DATASET_VERSION));
    json_t *schema;
    DPT_TRY(dpt_json_pack(scratch, &schema, "o", dpt_schema_to_json(&writer->schema)));
    DPT_TRY(dpt_json_merge(index, schema));
    if (writer->directory) {
        DPT_TRY(dpt_json_set(index, "shards", json_incref(writer->entries)));
    }
    dpt_buffer text = {.pool = scratch};
    DPT_TRY(dpt_json_print(&text, index, JSON_INDENT(1)));
    DPT_TRY(dpt_buffer_add(&text, "\n", 1));
    if (writer->stream) {
        return dpt_record_write(writer->stream,
                                (dpt_record){DPT_INDEX_RECORD, 0, dpt_buffer_bytes(&text)});
    }
    char *path;
    DPT_TRY(dpt_path_join(scratch, writer->directory, DPT_INDEX_NAME, &path));
    return dpt_write_atomically(path, dpt_buffer_bytes(&text));
}

dpt_error *dpt_writer_open(dpt_pool *pool, const char *directory, const dpt_schema *schema,
                           dpt_storage storage, dpt_writer **opened)
{
    dpt_writer *writer;
    DPT_TRY(DPT_NEW(pool, writer, 1));
    *opened = writer;
    *writer = (dpt_writer){.directory = directory, .schema = *schema, .storage = storage};
    writer->storage.shard_bytes = storage.shard_bytes ? storage.shard_bytes : DEFAULT_SHARD_BYTES;
    DPT_TRY(DPT_NEW(pool, writer->schema.fields, schema->count));
    for (int i = 0; i < schema->count; i++) {
        writer->schema.fields[i] = schema->fields[i];
        writer->schema.fields[i].missing = 0;
    }
    DPT_TRY(dpt_shard_builder_open(pool, &writer->schema, &writer->builder));
    DPT_TRY(dpt_json_pack(pool, &writer->entries, "[]"));
    if (directory) {
        return dpt_make_directories(directory);
    }
    DPT_TRY(dpt_draft_open(pool, "-", &writer->stream));
    return write_index(writer);
}

static dpt_error *write_shard(dpt_writer *writer)
{
    DPT_SCOPED_POOL(scratch);
    int64_t samples = writer->builder.samples;
    dpt_bytes file;
    DPT_TRY(dpt_shard_builder_finish(scratch, &writer->builder, writer->storage.gzip, &file));
    writer->written += samples;
    if (writer->stream) {
        return dpt_record_write(writer->stream, (dpt_record){DPT_SHARD_RECORD, samples, file});
    }
    char *path;
    DPT_TRY(dpt_format(scratch, &path, "%s/shard-%05zu.safetensors%s", writer->directory,
                       json_array_size(writer->entries), writer->storage.gzip ? ".gz" : ""));
    DPT_TRY(dpt_write_atomically(path, file));
    dpt_phrase digest = dpt_phrase_of("%016" PRIx64, writer->digest);
    writer->digest = 0;
    return dpt_json_append(writer->entries,
                           json_pack("{ss sI sI sI ss}", "file", dpt_path_name(path), "samples",
                                     (json_int_t)samples, "bytes", (json_int_t)file.size, "crc32",
                                     (json_int_t)dpt_crc32(file), "digest", digest.text));
}

int64_t dpt_count_missing(const dpt_field *field, dpt_cell cell)
{
    if (field->classes.count) {
        return dpt_element(field->dtype, cell.values, 0) < 0;
    }
    int64_t missing = 0;
    dpt_scaling scaling = dpt_cell_scaling(cell);
    for (int64_t i = 0; !isnan(scaling.blank) && isnan(scaling.fill) && i < cell.count; i++) {
        missing += dpt_element(field->dtype, cell.values, i) == scaling.blank;
    }
    for (int64_t i = 0; dpt_dtype_is_float(field->dtype) && i < cell.count; i++) {
        missing += !isfinite(dpt_element(field->dtype, cell.values, i));
    }
    return missing;
}

static uint64_t hash_cell(uint64_t key, const dpt_field *field, dpt_cell cell)
{
    key = dpt_hash(key, cell.values, (size_t)cell.count * dpt_dtype_size(field->dtype));
    key = field->scaled ? dpt_hash(key, cell.scaling, sizeof(dpt_scaling)) : key;
    return cell.indices ? dpt_hash(key, cell.indices, (size_t)cell.count * sizeof(int32_t)) : key;
}

dpt_error *dpt_writer_add(dpt_writer *writer, const dpt_cell *cells)
{
    DPT_TRY(dpt_check_not_stopped());
    uint64_t hash = 0;
    for (int i = 0; writer->directory && i < writer->schema.count; i++) {
        writer->schema.fields[i].missing += dpt_count_missing(&writer->schema.fields[i], cells[i]);
        hash = hash_cell(hash, &writer->schema.fields[i], cells[i]);
    }
    writer->digest = dpt_digest_join(writer->digest, hash, 1);
    DPT_TRY(dpt_shard_builder_add(&writer->builder, cells));
    return writer->builder.bytes >= writer->storage.shard_bytes ? write_shard(writer) : NULL;
}

dpt_error *dpt_writer_finish(dpt_writer *writer)
{
    if (writer->builder.samples) {
        DPT_TRY(write_shard(writer));
    }
    if (writer->written != writer->schema.samples) {
        return dpt_fail("%" PRId64 " samples arrived where %" PRId64 " were announced",
                        writer->written, writer->schema.samples);
    }
    if (!writer->stream) {
        return write_index(writer);
    }
    DPT_TRY(dpt_record_write(writer->stream, (dpt_record){.kind = DPT_END_RECORD}));
    return dpt_draft_publish(writer->stream);
}
