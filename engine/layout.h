/* The checks of an sm_rows that need no reading. A scan checks the rest as it meets it. */
#ifndef SM_ENGINE_LAYOUT_H
#define SM_ENGINE_LAYOUT_H

#include "engine/job.h"

/* Refuses a description that leaves some row without a place. NULL, for no data, passes. */
sm_status sm_check_layout(sm_job *job, const sm_data *data);

#endif
