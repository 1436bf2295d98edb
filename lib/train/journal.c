#include "train/journal.h"

#include "base/file.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static bool belongs(const char *line, size_t size, int64_t step)
{
    json_t *entry = line[size - 1] == '\n' ? json_loadb(line, size, 0, NULL) : NULL;
    bool earlier = entry && json_integer_value(json_object_get(entry, "step")) <= step;
    json_decref(entry);
    return earlier;
}

static dpt_error *cut_after(const dpt_journal *journal, int64_t step)
{
    DPT_SCOPED_POOL(scratch);
    dpt_bytes content = {0};
    if (fseek(journal->file, 0, SEEK_END) == 0 && ftell(journal->file) > 0) {
        DPT_TRY(dpt_file_map(scratch, journal->path, &content));
    }
    const char *text = (const char *)content.data;
    size_t end = content.size;
    while (end > 0) {
        const char *newline = memrchr(text, '\n', end - 1);
        size_t start = newline ? (size_t)(newline - text) + 1 : 0;
        if (belongs(text + start, end - start, step)) {
            break;
        }
        end = start;
    }
    if (end < content.size && ftruncate(fileno(journal->file), (off_t)end) != 0) {
        return dpt_fail_system("cannot write %s", journal->path);
    }
    return NULL;
}

dpt_error *dpt_journal_open(dpt_pool *pool, const char *path, int64_t step, dpt_journal *journal)
{
    journal->path = path;
    DPT_TRY(dpt_file_open(pool, path, "ae", &journal->file));
    return cut_after(journal, step);
}

dpt_error *dpt_journal_write(dpt_journal *journal, const dpt_entry *entry)
{
    DPT_SCOPED_POOL(scratch);
    json_t *line;
    DPT_TRY(dpt_json_pack(scratch, &line, "{ss sI sI sI}", "split", entry->split, "step",
                          (json_int_t)entry->progress->step, "epoch",
                          (json_int_t)dpt_epoch_of(entry->progress), "samples",
                          (json_int_t)entry->scores.samples));
    DPT_TRY(dpt_scores_to_json(entry->metrics, &entry->scores, line));
    DPT_TRY(isnan(entry->lr) ? NULL : dpt_json_set(line, "lr", json_real(entry->lr)));
    DPT_TRY(isnan(entry->seconds) ? NULL
                                  : dpt_json_set(line, "seconds", json_real(entry->seconds)));
    dpt_buffer text = {.pool = scratch};
    DPT_TRY(dpt_json_print(&text, line, DPT_JSON_FIGURES));
    if (fprintf(journal->file, "%s\n", text.data) < 0 || fflush(journal->file) != 0) {
        return dpt_fail_system("cannot write %s", journal->path);
    }
    return NULL;
}

dpt_error *dpt_journal_sync(const dpt_journal *journal)
{
    return fsync(fileno(journal->file)) == 0 || errno == EINVAL
               ? NULL
               : dpt_fail_system("cannot write %s", journal->path);
}
