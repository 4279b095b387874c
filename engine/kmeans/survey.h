/* The first look at the rows: it checks every value, and finds the extent that the sums need. */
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

/* The length of an extent's arrays. */
size_t sm_extent_length(uint32_t columns);

sm_phase sm_survey_phase(sm_survey *survey, sm_model *model);

#endif
