/* The second phase of a text import: from counts by epoch to weighted rows by column. */
#ifndef SM_ENGINE_TEXT_VECTORS_H
#define SM_ENGINE_TEXT_VECTORS_H

#include "engine/text/vocabulary.h"

/* Between phases. Sets the imported rows, whose files the job owns. A dry run only describes. */
sm_status sm_make_vectors(sm_importer *importer, const sm_counts *counts,
                          const sm_verdicts *verdicts);

#endif
