/* Packs into a directory in parcels of rows. Processes that run the same command share them, and
 * one that comes after a kill does those that are left. The set is the same however many take part.
 */
#ifndef DPT_IMPORT_PARCELS_H
#define DPT_IMPORT_PARCELS_H

#include "data/stage.h"
#include "import/pack.h"

typedef struct dpt_role {
    dpt_place place; /* among all processes */
    int helper;      /* from 1 in a helper of a task, which may leave its work to that */
} dpt_role;

/* What caused an error. */
typedef enum dpt_fate {
    DPT_OWN_FAULT,
    DPT_STOPPED,
    DPT_OTHER_FAILED, /* and has said why */
    DPT_CAME_LATE,    /* perhaps, so that a fresh start is worth a try */
} dpt_fate;

/* The pack is open but not surveyed. */
DPT_CHECKED dpt_error *dpt_pack_into(dpt_pack *pack, dpt_destination destination,
                                     dpt_storage storage, dpt_role role, dpt_fate *fate);

#endif
