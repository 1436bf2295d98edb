#include "base/file.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool dpt_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool dpt_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static void close_file(void *file)
{
    fclose(file);
}

dpt_error *dpt_file_open(dpt_pool *pool, const char *path, const char *mode, FILE **file)
{
    *file = fopen(path, mode);
    if (!*file) {
        return dpt_fail_system("cannot open %s", path);
    }
    return dpt_pool_defer(pool, close_file, *file);
}

static void unmap(void *resource)
{
    dpt_bytes *mapped = resource;
    munmap((void *)mapped->data, mapped->size);
}

static dpt_error *map_descriptor(int descriptor, const char *path, dpt_bytes *mapped)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        return dpt_fail_system("cannot read %s", path);
    }
    if (!S_ISREG(status.st_mode)) {
        return dpt_fail("%s is %s", path,
                        S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    }
    if (status.st_size == 0) {
        return dpt_fail("%s is empty", path);
    }
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        return dpt_fail_system("cannot read %s", path);
    }
    *mapped = (dpt_bytes){data, (size_t)status.st_size};
    return NULL;
}

dpt_error *dpt_file_map(dpt_pool *pool, const char *path, dpt_bytes *bytes)
{
    dpt_bytes *mapped;
    DPT_TRY(DPT_NEW(pool, mapped, 1));
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return dpt_fail_system("cannot open %s", path);
    }
    dpt_error *error = map_descriptor(descriptor, path, mapped);
    close(descriptor);
    DPT_TRY(error);
    *bytes = *mapped;
    return dpt_pool_defer(pool, unmap, mapped);
}

size_t dpt_file_peek(const char *path, void *to, size_t size)
{
    FILE *file = fopen(path, "re");
    size_t got = file ? fread(to, 1, size, file) : 0;
    if (file) {
        fclose(file);
    }
    return got;
}

dpt_error *dpt_file_read(dpt_pool *pool, const char *path, size_t limit, dpt_buffer *content)
{
    DPT_SCOPED_POOL(scratch);
    FILE *file = stdin;
    if (strcmp(path, "-") != 0) {
        DPT_TRY(dpt_file_open(scratch, path, "re", &file));
    }
    *content = (dpt_buffer){.pool = pool};
    char block[1 << 14];
    for (size_t got = sizeof block; got == sizeof block;) {
        got = fread(block, 1, sizeof block, file);
        if (ferror(file)) {
            return dpt_fail_system("cannot read %s", path);
        }
        DPT_TRY(dpt_buffer_add(content, block, got));
        if (content->size > limit) {
            return dpt_fail("%s is larger than %s", path, dpt_bytes_phrase((double)limit).text);
        }
    }
    return NULL;
}

dpt_error *dpt_read_at(int descriptor, void *to, size_t size, int64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)to + done, size - done, offset + (off_t)done);
        if (got == 0 || (got < 0 && errno != EINTR)) {
            return got ? dpt_fail_system("cannot read it") : dpt_fail("cut short");
        }
        done += got > 0 ? (size_t)got : 0;
    }
    return NULL;
}

const char *dpt_temporary_directory(void)
{
    const char *directory = getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

dpt_error *dpt_scratch_file(dpt_pool *pool, const char *directory, FILE **file)
{
    char *path;
    DPT_TRY(dpt_path_join(pool, directory, ".dpt-XXXXXX", &path));
    int descriptor = mkostemp(path, O_CLOEXEC);
    *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    if (*file) {
        return dpt_pool_defer(pool, close_file, *file);
    }
    dpt_error *error = dpt_fail_system("cannot write a temporary file in %s", directory);
    if (descriptor >= 0) {
        close(descriptor);
    }
    return error;
}

static void close_directory(void *directory)
{
    closedir(directory);
}

dpt_error *dpt_directory_list(dpt_pool *pool, const char *path, dpt_names *entries)
{
    DPT_SCOPED_POOL(scratch);
    DIR *directory = opendir(path);
    if (!directory) {
        return dpt_fail_system("cannot open %s", path);
    }
    DPT_TRY(dpt_pool_defer(scratch, close_directory, directory));
    *entries = (dpt_names){0};
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry) {
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
            DPT_TRY(dpt_names_add(pool, entries, entry->d_name, strlen(entry->d_name)));
        }
    }
    if (errno) {
        return dpt_fail_system("cannot read %s", path);
    }
    dpt_names_sort(entries, dpt_compare_natural);
    return NULL;
}

dpt_error *dpt_path_join(dpt_pool *pool, const char *directory, const char *name, char **path)
{
    bool separated = !*directory || dpt_ends_with(directory, "/");
    return dpt_format(pool, path, "%s%s%s", directory, separated ? "" : "/", name);
}

dpt_error *dpt_path_parent(dpt_pool *pool, const char *path, char **parent)
{
    char *copy;
    DPT_TRY(dpt_format(pool, &copy, "%s", path));
    return dpt_format(pool, parent, "%s", dirname(copy));
}

dpt_error *dpt_own_path(dpt_pool *pool, char **path)
{
    DPT_TRY(DPT_NEW(pool, *path, PATH_MAX));
    if (readlink("/proc/self/exe", *path, PATH_MAX - 1) < 0) {
        return dpt_fail_system("cannot find this program's own file");
    }
    return NULL;
}

dpt_error *dpt_find_companion(dpt_pool *pool, const char *installed_in, const char *name,
                              char **path)
{
    char *program;
    char *directory;
    DPT_TRY(dpt_own_path(pool, &program));
    DPT_TRY(dpt_path_parent(pool, program, &directory));
    DPT_TRY(dpt_path_join(pool, directory, name, path));
    return dpt_exists(*path) ? NULL : dpt_path_join(pool, installed_in, name, path);
}

const char *dpt_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
