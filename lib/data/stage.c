#include "data/stage.h"

#include "base/atomic.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "data/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool is_part_name(const char *name)
{
    return strcmp(name, "train") == 0 || strcmp(name, "valid") == 0 || strcmp(name, "test") == 0;
}

static bool is_shard_name(const char *name)
{
    return dpt_starts_with(name, "shard-") && strstr(name, ".safetensors");
}

/* Fails if replacing the directory would remove something that dpt-shard does not write. */
static dpt_error *check_replaceable(const char *path)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names entries;
    if (!dpt_is_directory(path)) {
        return dpt_fail("%s exists and is no data set; choose another output, or remove it", path);
    }
    DPT_TRY(dpt_directory_list(scratch, path, &entries));
    for (int64_t i = 0; i < entries.count; i++) {
        const char *name = entries.items[i];
        char *inner;
        DPT_TRY(dpt_path_join(scratch, path, name, &inner));
        if (is_part_name(name)) {
            DPT_TRY(check_replaceable(inner));
        } else if (strcmp(name, DPT_INDEX_NAME) != 0 && !is_shard_name(name)) {
            return dpt_fail("%s exists and holds %s, which is no part of a data set; choose "
                            "another output, or remove it",
                            path, name);
        }
    }
    return NULL;
}

static void discard(void *resource)
{
    const dpt_stage *stage = resource;
    dpt_error_free(dpt_remove_tree(stage->temporary));
}

/* Renaming needs the last component of a real name: not "set/", "." or a symbolic link. */
static dpt_error *plain_name(dpt_pool *pool, const char *path, char **name)
{
    DPT_TRY(dpt_format(pool, name, "%s", path));
    for (size_t length = strlen(*name); length > 1 && (*name)[length - 1] == '/'; length--) {
        (*name)[length - 1] = '\0';
    }
    struct stat status;
    if (lstat(*name, &status) != 0 || !(S_ISLNK(status.st_mode) || dpt_ends_with(*name, "."))) {
        return NULL;
    }
    char *real = realpath(*name, NULL);
    dpt_error *error =
        real ? dpt_format(pool, name, "%s", real) : dpt_fail_system("cannot write %s", path);
    free(real);
    return error;
}

dpt_error *dpt_destination_prepare(dpt_pool *pool, dpt_destination *destination)
{
    char *path;
    char *parent;
    DPT_TRY(plain_name(pool, destination->path, &path));
    destination->path = path;
    DPT_TRY(dpt_path_parent(pool, path, &parent));
    return dpt_make_directories(parent);
}

dpt_error *dpt_stage_open(dpt_pool *pool, dpt_destination destination, const char *within,
                          dpt_stage **opened)
{
    dpt_stage *stage;
    char *inner = NULL;
    DPT_TRY(DPT_NEW(pool, stage, 1));
    *opened = stage;
    stage->destination = destination;
    DPT_TRY(dpt_destination_prepare(pool, &stage->destination));
    DPT_TRY(within ? dpt_path_join(pool, within, "set", &inner) : NULL);
    DPT_TRY(dpt_temporary_name(pool, inner ? inner : stage->destination.path, &stage->temporary));
    DPT_TRY(dpt_pool_defer(pool, discard, stage));
    if (mkdir(stage->temporary, 0777) != 0) {
        return dpt_fail_system("cannot write %s", destination.path);
    }
    return NULL;
}

static bool is_cut_alike(const dpt_dataset *a, const dpt_dataset *b, bool minds_pages)
{
    bool alike = a->shard_count == b->shard_count;
    for (int64_t i = 0; alike && i < a->shard_count; i++) {
        alike = a->shards[i].samples == b->shards[i].samples &&
                (!minds_pages || a->shards[i].pages.count == b->shards[i].pages.count);
    }
    return alike;
}

/* The recorded commands do not count, as a path may be spelled in several ways. */
static dpt_error *compare_sets(const char *fresh, const char *existing, const dpt_destination *to,
                               bool *same)
{
    DPT_SCOPED_POOL(scratch);
    static const char *const compared[] = {"samples", "scattered", "synthetic", "fields"};
    dpt_dataset *a;
    dpt_dataset *b;
    DPT_TRY(dpt_dataset_open(scratch, fresh, &a));
    DPT_TRY(dpt_dataset_open(scratch, existing, &b));
    *same = a->fingerprint == b->fingerprint &&
            dpt_is_compressed(a->shards) == dpt_is_compressed(b->shards) &&
            (!(to->minds_cuts || to->force) || is_cut_alike(a, b, to->force));
    for (int i = 0; i < DPT_COUNT(compared); i++) {
        *same &= json_equal(json_object_get(a->index, compared[i]),
                            json_object_get(b->index, compared[i]));
    }
    for (int64_t i = 0; *same && i < b->shard_count; i++) {
        DPT_SCOPED_POOL(loaded);
        DPT_TRY(dpt_dataset_load(loaded, b, i, &(dpt_shard){0}));
    }
    return NULL;
}

/* Whatever else a user has put into the existing directory does not count. */
static dpt_error *compare_trees(const char *fresh, const char *existing, const dpt_destination *to,
                                bool *same)
{
    DPT_SCOPED_POOL(scratch);
    dpt_names entries;
    DPT_TRY(dpt_directory_list(scratch, fresh, &entries));
    if (dpt_names_find(&entries, DPT_INDEX_NAME) >= 0) {
        return compare_sets(fresh, existing, to, same);
    }
    *same = true;
    for (int64_t i = 0; *same && i < entries.count; i++) {
        char *a;
        char *b;
        DPT_TRY(dpt_path_join(scratch, fresh, entries.items[i], &a));
        DPT_TRY(dpt_path_join(scratch, existing, entries.items[i], &b));
        DPT_TRY(compare_sets(a, b, to, same));
    }
    return NULL;
}

static bool is_there_already(const dpt_stage *stage)
{
    const dpt_destination *to = &stage->destination;
    bool same = false;
    dpt_error *unreadable = compare_trees(stage->temporary, to->path, to, &same);
    same = same && !unreadable;
    dpt_error_free(unreadable);
    return same;
}

static dpt_error *check_untouched(const char *path, const char *inputs, bool *untouched)
{
    DPT_SCOPED_POOL(scratch);
    dpt_dataset *set;
    char *file;
    struct stat index;
    struct stat shard;
    DPT_TRY(dpt_dataset_open(scratch, path, &set));
    DPT_TRY(dpt_path_join(scratch, path, DPT_INDEX_NAME, &file));
    const char *mark = json_string_value(json_object_get(set->index, "inputs"));
    bool same = mark && strcmp(mark, inputs) == 0 && stat(file, &index) == 0;
    for (int64_t i = 0; same && i < set->shard_count; i++) {
        DPT_TRY(dpt_path_join(scratch, path, set->shards[i].file, &file));
        same = stat(file, &shard) == 0 && shard.st_size == set->shards[i].bytes &&
               (shard.st_mtime != index.st_mtime ? shard.st_mtime < index.st_mtime
                                                 : shard.st_mtim.tv_nsec <= index.st_mtim.tv_nsec);
    }
    *untouched = same;
    return NULL;
}

bool dpt_is_made_from(const char *path, const char *inputs)
{
    bool untouched = false;
    dpt_error_free(check_untouched(path, inputs, &untouched));
    return untouched;
}

static dpt_error *check_may_replace(dpt_destination destination)
{
    DPT_TRY(check_replaceable(destination.path));
    return destination.force ? NULL
                             : dpt_fail("%s exists with other content; choose another output, or "
                                        "replace it with --force",
                                        destination.path);
}

dpt_error *dpt_destination_check(dpt_destination destination, const dpt_schema *schema)
{
    DPT_SCOPED_POOL(scratch);
    dpt_dataset *set;
    dpt_error *unreadable = dpt_dataset_open(scratch, destination.path, &set);
    dpt_error_free(unreadable);
    if (unreadable) {
        return dpt_exists(destination.path) ? check_replaceable(destination.path) : NULL;
    }
    bool may_match = set->schema.samples == schema->samples && set->schema.count == schema->count;
    return may_match ? NULL : check_may_replace(destination);
}

static dpt_error *replace(const dpt_stage *stage)
{
    DPT_SCOPED_POOL(scratch);
    char *aside;
    DPT_TRY(dpt_temporary_name(scratch, stage->destination.path, &aside));
    DPT_TRY(dpt_rename(stage->destination.path, aside));
    dpt_error *error = dpt_rename(stage->temporary, stage->destination.path);
    if (error) {
        dpt_error_free(dpt_rename(aside, stage->destination.path));
        return error;
    }
    return dpt_remove_tree(aside);
}

dpt_error *dpt_stage_publish(dpt_stage *stage)
{
    /* This takes the place of nothing, or of an empty directory. It is tried first because the
     * tasks of a job array may race to write one output. */
    dpt_error *taken = dpt_rename(stage->temporary, stage->destination.path);
    if (!taken || !dpt_exists(stage->destination.path) || !dpt_exists(stage->temporary)) {
        return taken;
    }
    dpt_error_free(taken);
    if (is_there_already(stage)) {
        dpt_note("%s is there already, with the same content", stage->destination.path);
        return NULL;
    }
    DPT_TRY(check_may_replace(stage->destination));
    return replace(stage);
}
