/* Reads the true classes for `score`. A class is known by a 63-bit hash of its text or its bytes,
 * so any number of them takes no memory. */
#ifndef SM_ENGINE_SCORE_TRUTH_H
#define SM_ENGINE_SCORE_TRUTH_H

#include "engine/import/inputs.h"

typedef struct sm_truth {
    sm_import_options options;
    sm_imported imported;
    sm_importer importer;
    sm_array classes; /* a uint64 for each row, never 0 */
    uint64_t rows;
    uint64_t blank_lines;   /* the last of those rows, which may be padding or a table's totals */
    uint64_t divided_lines; /* read whole, though they hold a table's delimiter */
} sm_truth;

/* Between phases. `truth` must last as long as the job. */
sm_status sm_read_truth(sm_job *job, const sm_import_options *options, sm_truth *truth);

#endif
