#include "import/lines.h"

#include "job/signals.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

static void close_file(void *file)
{
    gzclose(file);
}

dpt_error *dpt_lines_open(dpt_pool *pool, const char *path, dpt_lines *lines)
{
    *lines = (dpt_lines){.line.pool = pool, .file = gzopen(path, "rbe")};
    if (!lines->file) {
        return dpt_fail_system("cannot open it");
    }
    gzbuffer(lines->file, 1 << 18);
    return dpt_pool_defer(pool, close_file, lines->file);
}

static dpt_error *check_end(const dpt_lines *lines)
{
    int status;
    gzerror(lines->file, &status);
    if (status == Z_ERRNO) {
        return dpt_fail_system("cannot read it");
    }
    if (status != Z_OK) {
        return dpt_fail("its gzip data is %s near line %" PRId64,
                        status == Z_BUF_ERROR ? "cut short" : "damaged", lines->number);
    }
    return NULL;
}

/* Reads up to a line's ending, and gives the character that stopped it. */
static dpt_error *read_characters(dpt_lines *lines, int *last)
{
    char piece[256];
    size_t held;
    do {
        for (held = 0; held < sizeof piece && (*last = gzgetc(lines->file)) > 0 && *last != '\n' &&
                       *last != '\r';) {
            piece[held++] = (char)*last;
        }
        DPT_TRY(dpt_buffer_add(&lines->line, piece, held));
    } while (held == sizeof piece);
    return NULL;
}

dpt_error *dpt_lines_next(dpt_lines *lines)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    dpt_buffer *line = &lines->line;
    int last = -1;
    line->size = 0;
    lines->number++;
    DPT_TRY(dpt_check_not_stopped());
    DPT_TRY(read_characters(lines, &last));
    if (last == 0) {
        return dpt_fail("line %" PRId64 " holds a zero byte, so this is not UTF-8 text",
                        lines->number);
    }
    if (last == '\r') {
        int next = gzgetc(lines->file);
        if (next >= 0 && next != '\n') {
            gzungetc(next, lines->file);
        }
    }
    if (lines->number == 1 && strncmp(line->data, byte_order_mark, 3) == 0) {
        line->size -= 3;
        memmove(line->data, line->data + 3, line->size + 1);
    }
    lines->ended = last < 0 && line->size == 0;
    return last < 0 ? check_end(lines) : NULL;
}

dpt_error *dpt_lines_rewind(dpt_lines *lines)
{
    lines->number = 0;
    lines->ended = false;
    return gzrewind(lines->file) == 0 ? NULL : dpt_fail_system("cannot read it again");
}
