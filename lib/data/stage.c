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

dpt_error *dpt_stage_open(dpt_pool *pool, const char *path, bool force, dpt_stage **opened)
{
    dpt_stage *stage;
    char *parent;
    DPT_TRY(DPT_NEW(pool, stage, 1));
    *opened = stage;
    stage->force = force;
    DPT_TRY(plain_name(pool, path, &stage->path));
    DPT_TRY(dpt_path_parent(pool, stage->path, &parent));
    DPT_TRY(dpt_make_directories(parent));
    DPT_TRY(dpt_temporary_name(pool, stage->path, &stage->temporary));
    DPT_TRY(dpt_pool_defer(pool, discard, stage));
    if (mkdir(stage->temporary, 0777) != 0) {
        return dpt_fail_system("cannot write %s", path);
    }
    return NULL;
}

/* Compares everything but the recorded commands, as a path may be spelled in several ways. */
static dpt_error *compare_files(const char *fresh, const char *existing, bool *same)
{
    DPT_SCOPED_POOL(scratch);
    dpt_bytes a;
    dpt_bytes b;
    DPT_TRY(dpt_file_map(scratch, fresh, &a));
    DPT_TRY(dpt_file_map(scratch, existing, &b));
    if (!dpt_ends_with(fresh, DPT_INDEX_NAME)) {
        *same = a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
        return NULL;
    }
    json_t *left;
    json_t *right;
    DPT_TRY(dpt_json_parse(scratch, a, &left));
    DPT_TRY(dpt_json_parse(scratch, b, &right));
    json_object_del(left, "commands");
    json_object_del(right, "commands");
    *same = json_equal(left, right);
    return NULL;
}

/* Whatever else a user has put into the existing directory does not count. */
static dpt_error *compare_trees(const char *fresh, const char *existing, bool *same)
{
    DPT_SCOPED_POOL(scratch);
    if (!dpt_is_directory(fresh)) {
        return compare_files(fresh, existing, same);
    }
    dpt_names entries;
    DPT_TRY(dpt_directory_list(scratch, fresh, &entries));
    *same = true;
    for (int64_t i = 0; *same && i < entries.count; i++) {
        char *a;
        char *b;
        DPT_TRY(dpt_path_join(scratch, fresh, entries.items[i], &a));
        DPT_TRY(dpt_path_join(scratch, existing, entries.items[i], &b));
        DPT_TRY(compare_trees(a, b, same));
    }
    return NULL;
}

static bool is_there_already(const dpt_stage *stage)
{
    bool same = false;
    dpt_error *unreadable = compare_trees(stage->temporary, stage->path, &same);
    same = same && !unreadable;
    dpt_error_free(unreadable);
    return same;
}

static dpt_error *replace(const dpt_stage *stage)
{
    DPT_SCOPED_POOL(scratch);
    char *aside;
    DPT_TRY(dpt_temporary_name(scratch, stage->path, &aside));
    DPT_TRY(dpt_rename(stage->path, aside));
    dpt_error *error = dpt_rename(stage->temporary, stage->path);
    if (error) {
        dpt_error_free(dpt_rename(aside, stage->path));
        return error;
    }
    return dpt_remove_tree(aside);
}

dpt_error *dpt_stage_publish(dpt_stage *stage)
{
    /* This takes the place of nothing, or of an empty directory. It is tried first because the
     * tasks of a job array may race to write one output. */
    dpt_error *taken = dpt_rename(stage->temporary, stage->path);
    if (!taken || !dpt_exists(stage->path) || !dpt_exists(stage->temporary)) {
        return taken;
    }
    dpt_error_free(taken);
    if (is_there_already(stage)) {
        dpt_note("%s is there already, with the same content", stage->path);
        return NULL;
    }
    DPT_TRY(check_replaceable(stage->path));
    if (!stage->force) {
        return dpt_fail(
            "%s exists with other content; choose another output, or replace it with --force",
            stage->path);
    }
    return replace(stage);
}
