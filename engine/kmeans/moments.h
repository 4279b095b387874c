/* Each column's weighted mean and standard deviation, from exact sums over the surveyed rows. */
#ifndef SM_ENGINE_KMEANS_MOMENTS_H
#define SM_ENGINE_KMEANS_MOMENTS_H

#include "engine/kmeans/model.h"

typedef struct sm_moments {
    sm_model *model;
    bool squaring; /* the second pass, which sums squared deviations */
    sm_magnitudes magnitudes;
    sm_sweep sweep;
    sm_sums sums;
    double *terms; /* a row for each thread */
    sm_window window;
} sm_moments;

sm_phase sm_moments_phase(sm_moments *moments, sm_model *model, bool squaring);

#endif
