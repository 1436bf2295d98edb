/* A source: one field's samples in a user's file. Each file format is a row in source.c. */
#ifndef DPT_IMPORT_SOURCE_H
#define DPT_IMPORT_SOURCE_H

#include "data/schema.h"

typedef struct dpt_source dpt_source;

struct dpt_source {
    dpt_field field; /* without a name or classes: categories come as text, empty where missing */
    int64_t samples;
    /* Samples are read in order, perhaps several times over. A cell lasts until the next read. */
    dpt_error *(*read)(dpt_source *source, int64_t sample, dpt_cell *cell);
    void *state;
};

/* What is wanted of a part. A file that has no such thing gives no samples. */
typedef enum dpt_aspect {
    DPT_CONTENT,
    DPT_IDS,  /* the names of its samples */
    DPT_KEYS, /* the same, or the column of a table that has most of the known names */
    DPT_FILE_NAME,
    DPT_TIMES,
} dpt_aspect;

/* The volumes of one command are all turned to one orientation: the first that is met. */
typedef struct dpt_cohort {
    char orientation[4];
    int64_t turned, unoriented;
    dpt_phrase first_turned, first_unoriented;
} dpt_cohort;

/* Which molecules a command takes, and which rows it drops from every field. */
typedef struct dpt_screening {
    int64_t most_atoms;
    bool needs_3d, skip_bad;
    dpt_pool *pool;
    int64_t *bad_rows, bad_count; /* ascending */
    int64_t flat;                 /* of the molecules that are kept */
} dpt_screening;

typedef struct dpt_source_request {
    const char *field; /* that it is for */
    const char *path;
    const char *part; /* or NULL */
    bool verbatim;    /* a table's cells are names, even where they look like numbers */
    dpt_aspect aspect;
    bool named_by_path; /* as the names of the files are all the same */
    dpt_cohort *cohort;
    dpt_screening *screening;
    int64_t first_row; /* of the data set, before any is dropped */
    const dpt_names *known_names;
    int64_t known_samples; /* or 0; a format may trust it, to save a pass */
    bool first_look;       /* a file may be opened again, but is remarked on once */
} dpt_source_request;

/* The pool owns the source and its open files. The caller adds the path to errors. */
typedef dpt_error *dpt_source_opener(dpt_pool *pool, dpt_source_request request,
                                     dpt_source *source);

DPT_CHECKED dpt_error *dpt_source_open(dpt_pool *pool, dpt_source_request request,
                                       dpt_source *source);

dpt_source_opener dpt_npy_open, dpt_table_open, dpt_hdf5_open, dpt_tenx_open, dpt_nifti_open,
    dpt_netcdf_open, dpt_png_open, dpt_sdf_open, dpt_sdf_fields_open;

/* Whether a sample goes with a bad record, so that its content does not matter. */
bool dpt_is_dropped(const dpt_screening *screening, int64_t row);

bool dpt_is_table(const char *path);

/* What a file's sample goes by: its name or path, without the format's ending. */
DPT_CHECKED dpt_error *dpt_file_id(dpt_pool *pool, dpt_source_request request, char **id);

/* For formats: a source of text that is in memory already. */
void dpt_source_of_names(const dpt_names *names, dpt_source *source);
/* Numbers repeated names as scanpy does (A, A-1, A-2), so that features can be matched. */
DPT_CHECKED dpt_error *dpt_add_unique_name(dpt_pool *pool, dpt_names *names, const char *name);

#endif
