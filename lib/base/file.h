/* Reading files and directories. Every error names the path. */
#ifndef DPT_BASE_FILE_H
#define DPT_BASE_FILE_H

#include "base/names.h"

#include <stdio.h>

bool dpt_exists(const char *path);
bool dpt_is_directory(const char *path);

/* Opens a stream that the pool closes without a check, so it suits reading. */
DPT_CHECKED dpt_error *dpt_file_open(dpt_pool *pool, const char *path, const char *mode,
                                     FILE **file);

/* Maps a regular file; ranks on one node then share its pages. */
DPT_CHECKED dpt_error *dpt_file_map(dpt_pool *pool, const char *path, dpt_bytes *bytes);

/* Reads a small file or pipe whole; "-" is standard input. */
DPT_CHECKED dpt_error *dpt_file_read(dpt_pool *pool, const char *path, size_t limit,
                                     dpt_buffer *content);

/* Reads up to `size` bytes, and says how many. A file that cannot be read has none. */
size_t dpt_file_peek(const char *path, void *to, size_t size);

/* Reads exactly `size` bytes. The caller adds the path to the error. */
DPT_CHECKED dpt_error *dpt_read_at(int descriptor, void *to, size_t size, int64_t offset);

/* TMPDIR, or else the system's. */
const char *dpt_temporary_directory(void);
/* A file to write and read, without a name, so that nothing is left of it after a kill. */
DPT_CHECKED dpt_error *dpt_scratch_file(dpt_pool *pool, const char *directory, FILE **file);

/* Lists a directory in natural order, without "." and "..". */
DPT_CHECKED dpt_error *dpt_directory_list(dpt_pool *pool, const char *path, dpt_names *entries);

DPT_CHECKED dpt_error *dpt_path_join(dpt_pool *pool, const char *directory, const char *name,
                                     char **path);
DPT_CHECKED dpt_error *dpt_path_parent(dpt_pool *pool, const char *path, char **parent);
/* The running program's own file. */
DPT_CHECKED dpt_error *dpt_own_path(dpt_pool *pool, char **path);
/* A file that comes with the program: beside it, as in a build directory, or else installed. */
DPT_CHECKED dpt_error *dpt_find_companion(dpt_pool *pool, const char *installed_in,
                                          const char *name, char **path);
/* What follows the last slash. */
const char *dpt_path_name(const char *path);

#endif
