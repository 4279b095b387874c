/* Sizes a textual input that was too much for the budget, so that the refusal can name a budget
 * that will do for all of it, and not only for the line that was met first. */
#ifndef SM_ENGINE_IMPORT_CENSUS_H
#define SM_ENGINE_IMPORT_CENSUS_H

#include "engine/import/importer.h"

typedef struct sm_census {
    size_t workspace_bytes; /* that the import needs for long lines; 0 if all are short */
    uint64_t rows;          /* at most */
    uint32_t columns;       /* of a table, at most */
} sm_census;

/* Reads all inputs in a small, fixed amount of memory. Between phases, and not for pipes. */
sm_status sm_take_census(sm_importer *importer, sm_census *census);

#endif
