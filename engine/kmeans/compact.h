/* Floating-point rows often hold nothing but small whole numbers, such as pixels or counts. Then a
 * copy in bytes, on scratch, gives every later scan the same values for a fraction of the reading.
 */
#ifndef SM_ENGINE_KMEANS_COMPACT_H
#define SM_ENGINE_KMEANS_COMPACT_H

#include "engine/kmeans/survey.h"

typedef struct sm_compact {
    sm_source *source;
    sm_rows rows;
    sm_part part;
    sm_sweep sweep;
    unsigned char *bytes; /* a batch for each thread */
} sm_compact;

/* Makes the copy and points the model's source at it, if it would pay and the phases still fit. */
sm_status sm_compact_rows(sm_compact *compact, const sm_survey *survey, const sm_phase *phases,
                          size_t phase_count);
sm_status sm_compact_close(sm_job *job, const sm_compact *compact);

#endif
