/* Packs into a directory in parcels of rows. Processes that run the same command share them, and
 * one that comes after a kill does those that are left. The set is the same however many take part.
 */
#ifndef DPT_IMPORT_PARCELS_H
#define DPT_IMPORT_PARCELS_H

#include "data/stage.h"
#include "import/pack.h"

/* The pack is open but not surveyed. `told` says that another process has reported the error. */
DPT_CHECKED dpt_error *dpt_pack_into(dpt_pack *pack, dpt_destination destination,
                                     dpt_storage storage, bool *told);

#endif
