/* The greedy cover of the graph by stars. */
#ifndef SM_ENGINE_STAR_COVER_H
#define SM_ENGINE_STAR_COVER_H

#include "engine/star/star.h"

/* The step that writes SM_STARS on every rank, and counts the stars and the edges between rows. */
sm_status sm_cover(sm_star_job *star);

#endif
