/* One field of a data set that is being packed, gathered from the files that were named for it. */
#ifndef DPT_IMPORT_INPUT_H
#define DPT_IMPORT_INPUT_H

#include "data/match.h"
#include "import/source.h"

/* What all fields of one command share. */
typedef struct dpt_pack_options {
    const char *fill; /* what missing values become, or NULL */
    dpt_shape resize; /* without axes for none */
    dpt_cohort cohort;
    dpt_screening screening;
} dpt_pack_options;

typedef struct dpt_input {
    dpt_pool *pool;
    dpt_field field;
    int64_t samples;
    dpt_pack_options *options;
    bool by_template;
    const dpt_names *known_names; /* for DPT_KEYS */

    struct dpt_piece *pieces; /* a file each */
    int piece_count;

    /* One piece is open at a time, as there may be thousands. */
    dpt_pool *piece_pool;
    int open_piece;
    dpt_source source;
    dpt_adapter *adapter;
    int current;
    int64_t position; /* in the current piece */
    dpt_buffer filled;
    dpt_scaling scaling;
    double time;

    int64_t missing;
    dpt_phrase first_missing;
} dpt_input;

DPT_CHECKED dpt_error *dpt_input_open(dpt_pool *pool, const char *name, dpt_pack_options *options,
                                      dpt_input *input);
/* Appends a file's samples. */
DPT_CHECKED dpt_error *dpt_input_add(dpt_input *input, dpt_source_request request);
/* Appends an aspect of the files of another input; nothing unless all of them have it. */
DPT_CHECKED dpt_error *dpt_input_add_aspect(dpt_input *input, const dpt_input *named,
                                            dpt_aspect aspect);

/* Its first file, for messages. */
const char *dpt_input_path(const dpt_input *input);

/* The cell is valid until the next call. Missing values are counted, and filled on request. */
DPT_CHECKED dpt_error *dpt_input_next(dpt_input *input, dpt_cell *cell);

DPT_CHECKED dpt_error *dpt_input_skip(dpt_input *input);

/* Whether --fill gives it a value, and not the wish to keep values missing. */
bool dpt_input_fills(const dpt_input *input);

#endif
