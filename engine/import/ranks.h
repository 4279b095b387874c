/* An import on several ranks, which share no file system. All ranks make these calls together. */
#ifndef SM_ENGINE_IMPORT_RANKS_H
#define SM_ENGINE_IMPORT_RANKS_H

#include "engine/import/importer.h"

/* Each rank opens those of rank 0's files that it has. They are `opened` only if rank 0 is
 * `willing` and all can be scanned in place; otherwise nothing has been imported. */
sm_status sm_open_local_files(sm_importer *importer, bool willing, bool *opened);

/* Gives every rank what rank 0 has imported, but for the strings. */
sm_status sm_send_rows(sm_importer *importer);

#endif
