/* Reads a text file line by line: gzip-compressed or not, with any line ending. */
#ifndef DPT_IMPORT_LINES_H
#define DPT_IMPORT_LINES_H

#include "base/pool.h"

typedef struct dpt_lines {
    dpt_buffer line; /* without its ending */
    int64_t number;  /* from 1 */
    bool ended;      /* so that there is no line */
    struct gzFile_s *file;
} dpt_lines;

DPT_CHECKED dpt_error *dpt_lines_open(dpt_pool *pool, const char *path, dpt_lines *lines);
DPT_CHECKED dpt_error *dpt_lines_next(dpt_lines *lines);
DPT_CHECKED dpt_error *dpt_lines_rewind(dpt_lines *lines);

#endif
