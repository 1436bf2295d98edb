#include "base/atomic.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char temporary_mark[] = ".partial-";

dpt_error *dpt_temporary_name(dpt_pool *pool, const char *path, char **temporary)
{
    /* Process ids repeat between the nodes of a shared file system; with the time they do not. */
    uint64_t unique = dpt_random((uint64_t)getpid() << 32, (uint64_t)(dpt_now() * 1e9));
    const char *name = dpt_path_name(path);
    return dpt_format(pool, temporary, "%.*s.%.200s%s%016" PRIx64, (int)(name - path), path, name,
                      temporary_mark, unique);
}

bool dpt_is_temporary_name(const char *name)
{
    return name[0] == '.' && strstr(name, temporary_mark);
}

static void discard(void *resource)
{
    dpt_draft *draft = resource;
    if (draft->file && draft->file != stdout) {
        fclose(draft->file);
    }
    if (draft->temporary) {
        unlink(draft->temporary);
    }
}

dpt_error *dpt_draft_open(dpt_pool *pool, const char *path, dpt_draft **draft)
{
    dpt_draft *opened;
    DPT_TRY(DPT_NEW(pool, opened, 1));
    *draft = opened;
    if (strcmp(path, "-") == 0) {
        *opened = (dpt_draft){.path = "standard output", .file = stdout};
        return NULL;
    }
    opened->path = path;
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        opened->file = fopen(path, "we");
    } else {
        DPT_TRY(dpt_temporary_name(pool, path, &opened->temporary));
        opened->file = fopen(opened->temporary, "wxe");
    }
    if (!opened->file) {
        return dpt_fail_system("cannot write %s", path);
    }
    return dpt_pool_defer(pool, discard, opened);
}

dpt_error *dpt_draft_write(dpt_draft *draft, const void *data, size_t size)
{
    if (size && fwrite(data, 1, size, draft->file) != size) {
        return dpt_fail_system("cannot write %s", draft->path);
    }
    return NULL;
}

dpt_error *dpt_draft_hasten(dpt_draft *draft)
{
    if (fflush(draft->file) != 0) {
        return dpt_fail_system("cannot write %s", draft->path);
    }
#ifdef SYNC_FILE_RANGE_WRITE
    sync_file_range(fileno(draft->file), 0, 0, SYNC_FILE_RANGE_WRITE); /* only a hint */
#endif
    return NULL;
}

dpt_error *dpt_draft_finish(dpt_draft *draft)
{
    FILE *file = draft->file;
    if (!file) {
        return NULL;
    }
    if (fflush(file) != 0 || ferror(file) || (draft->temporary && fsync(fileno(file)) != 0)) {
        return dpt_fail_system("cannot write %s", draft->path);
    }
    draft->file = NULL;
    if (file != stdout && fclose(file) != 0) {
        return dpt_fail_system("cannot write %s", draft->path);
    }
    return NULL;
}

dpt_error *dpt_draft_publish(dpt_draft *draft)
{
    DPT_TRY(dpt_draft_finish(draft));
    if (draft->temporary) {
        DPT_TRY(dpt_rename(draft->temporary, draft->path));
        draft->temporary = NULL;
    }
    return NULL;
}

dpt_error *dpt_draft_publish_lightly(dpt_draft *draft)
{
    FILE *file = draft->file;
    draft->file = NULL;
    if (fclose(file) != 0 || (draft->temporary && rename(draft->temporary, draft->path) != 0)) {
        return dpt_fail_system("cannot write %s", draft->path);
    }
    draft->temporary = NULL;
    return NULL;
}

dpt_error *dpt_write_atomically(const char *path, dpt_bytes content)
{
    DPT_SCOPED_POOL(scratch);
    dpt_draft *draft;
    DPT_TRY(dpt_draft_open(scratch, path, &draft));
    DPT_TRY(dpt_draft_write(draft, content.data, content.size));
    return dpt_draft_publish(draft);
}

dpt_error *dpt_duplicate_atomically(const char *existing, const char *path)
{
    DPT_SCOPED_POOL(scratch);
    char *temporary;
    DPT_TRY(dpt_temporary_name(scratch, path, &temporary));
    if (link(existing, temporary) != 0) {
        dpt_bytes content;
        DPT_TRY(dpt_file_map(scratch, existing, &content));
        return dpt_write_atomically(path, content);
    }
    dpt_error *error = dpt_rename(temporary, path);
    unlink(temporary); /* renaming onto another link to the same file leaves both */
    return error;
}

dpt_error *dpt_rename(const char *from, const char *to)
{
    DPT_SCOPED_POOL(scratch);
    char *parent;
    DPT_TRY(dpt_path_parent(scratch, to, &parent));
    if (rename(from, to) != 0) {
        return dpt_fail_system("cannot write %s", to);
    }
    int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0) {
        return NULL; /* a directory may be writable but not readable */
    }
    /* Some network file systems have no fsync for directories. */
    bool durable = fsync(directory) == 0 || errno == EINVAL || errno == ENOTSUP;
    dpt_error *error = durable ? NULL : dpt_fail_system("cannot write %s", to);
    close(directory);
    return error;
}

dpt_error *dpt_make_directories(const char *path)
{
    DPT_SCOPED_POOL(scratch);
    if (dpt_is_directory(path)) {
        return NULL;
    }
    char *parent;
    DPT_TRY(dpt_path_parent(scratch, path, &parent));
    if (strcmp(parent, path) != 0) {
        DPT_TRY(dpt_make_directories(parent));
    }
    if (mkdir(path, 0777) != 0 && !(errno == EEXIST && dpt_is_directory(path))) {
        return dpt_fail_system("cannot make the directory %s", path);
    }
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    return remove(path);
}

dpt_error *dpt_remove_tree(const char *path)
{
    if (nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        return dpt_fail_system("cannot remove %s", path);
    }
    return NULL;
}
