/* Labels all rows by the model's centers as they are, and writes the labels and distances. */
#ifndef SM_ENGINE_KMEANS_LABELLING_H
#define SM_ENGINE_KMEANS_LABELLING_H

#include "engine/kmeans/tally.h"

typedef struct sm_labelling {
    sm_model *model;
    sm_sweep sweep;
    sm_centers centers;
    sm_tally tally;
    struct sm_labeller *labellers;
} sm_labelling;

sm_phase sm_labelling_phase(sm_labelling *labelling, sm_model *model);

#endif
