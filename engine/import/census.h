/* Sizes a textual input that was too much for the budget, so that the refusal can name a budget
 * that will do for all of it, and not only for the line that was met first. */
#ifndef SM_ENGINE_IMPORT_CENSUS_H
#define SM_ENGINE_IMPORT_CENSUS_H

#include "engine/import/importer.h"

/* In a dry run, in place of `import`, and not for pipes. Raises the job's floor to what the longest
 * line needs, and gives the data's shape, or a larger one, where it can be known. */
sm_status sm_import_for_size(sm_importer *importer, sm_status (*import)(sm_importer *importer));

#endif
