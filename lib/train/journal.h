/* metrics.jsonl: a line for each logged step, each epoch and each validation. The pool that it is
 * opened in closes it. */
#ifndef DPT_TRAIN_JOURNAL_H
#define DPT_TRAIN_JOURNAL_H

#include "train/metrics.h"
#include "train/progress.h"

#include <stdio.h>

typedef struct dpt_journal {
    const char *path;
    FILE *file;
} dpt_journal;

/* Cuts off the lines that the run is about to write again. */
DPT_CHECKED dpt_error *dpt_journal_open(dpt_pool *pool, const char *path,
                                        const dpt_progress *progress, dpt_journal *journal);

typedef struct dpt_entry {
    const char *split;
    const dpt_progress *progress;
    const dpt_metrics *metrics;
    dpt_scores scores;
    double lr, seconds; /* NaN to leave them out */
} dpt_entry;

/* Counts are integers, and figures are reals or null. */
DPT_CHECKED dpt_error *dpt_entry_to_json(dpt_pool *pool, const dpt_entry *entry, json_t **json);

DPT_CHECKED dpt_error *dpt_journal_write(dpt_journal *journal, const json_t *line);
/* Makes the lines so far durable. Any thread may call it. */
DPT_CHECKED dpt_error *dpt_journal_sync(const dpt_journal *journal);

/* Passes over a last line that a live run has not finished. */
DPT_CHECKED dpt_error *
dpt_journal_read(const char *path, dpt_error *(*take)(void *context, json_t *line), void *context);

#endif
