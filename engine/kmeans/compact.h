/* Floating-point rows often hold nothing but small whole numbers, such as pixels or counts. Then a
 * copy in bytes, on scratch, gives every later scan the same values for a fraction of the reading.
 * The survey writes it for as long as all that it has seen fits. */
#ifndef SM_ENGINE_KMEANS_COMPACT_H
#define SM_ENGINE_KMEANS_COMPACT_H

#include "engine/kmeans/model.h"

typedef struct sm_compact {
    sm_model *model;
    bool wanted; /* it would pay, if the values fit */
    sm_rows rows;
    sm_part part;
    unsigned char *bytes; /* a batch for each thread */
    size_t batch_bytes;
} sm_compact;

/* What a survey has found so far, by column. */
typedef struct sm_ranges {
    double *largest;
    double *finest;
    bool negative; /* some dense value is */
} sm_ranges;

void sm_compact_init(sm_compact *compact, sm_model *model);
void sm_take_compact(sm_plan *plan, sm_compact *compact, size_t batch_rows);
sm_status sm_compact_begin(sm_compact *compact);

/* `ranges` must cover the points. */
sm_status sm_compact_points(const sm_compact *compact, unsigned thread, const sm_points *points,
                            const sm_ranges *ranges);

/* Drops the copy unless the ranges of all points fit. */
sm_status sm_compact_end(sm_compact *compact, const sm_ranges *ranges);

/* Points the model's source at the copy, if there is one and the phases still fit. */
sm_status sm_adopt_compact(sm_compact *compact, const sm_phase *phases, size_t phase_count);

sm_status sm_compact_close(sm_compact *compact);

#endif
