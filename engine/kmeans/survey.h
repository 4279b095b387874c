/* The first look at the rows: it checks every value, and finds the magnitudes for the sums. */
#ifndef SM_ENGINE_KMEANS_SURVEY_H
#define SM_ENGINE_KMEANS_SURVEY_H

#include "engine/kmeans/compact.h"

typedef struct sm_survey {
    sm_model *model;
    unsigned done; /* it runs again once the rows are standardized */
    sm_compact compact;
    sm_sweep sweep;
    struct sm_surveyor *surveyors;
} sm_survey;

sm_phase sm_survey_phase(sm_survey *survey, sm_model *model);

#endif
