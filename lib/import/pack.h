/* Packs users' files into the fields of one data set. */
#ifndef DPT_IMPORT_PACK_H
#define DPT_IMPORT_PACK_H

#include "data/writer.h"
#include "import/input.h"

typedef struct dpt_pack {
    dpt_schema schema;
    dpt_input *inputs; /* of each field */
} dpt_pack;

/* Surveys operands of the form NAME=FILE[:PART]. The options must outlive the pack. */
DPT_CHECKED dpt_error *dpt_pack_open(dpt_pool *pool, char *const *operands, int count,
                                     dpt_pack_options *options, dpt_pack *pack);

/* Adds every sample but the bad records, unless values are missing and nothing fills them. */
DPT_CHECKED dpt_error *dpt_pack_write(dpt_pack *pack, dpt_writer *writer);

#endif
