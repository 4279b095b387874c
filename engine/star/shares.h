/* The search for edges as a row of shares, with a chance for a checkpoint after each. A checkpoint
 * holds the edges of all ranks, and a share is the same pairs for any budget, threads and ranks. */
#ifndef SM_ENGINE_STAR_SHARES_H
#define SM_ENGINE_STAR_SHARES_H

#include "engine/star/star.h"

/* Appends to the edges those of the share that they name. */
typedef sm_status sm_searcher(sm_star_job *star, const sm_data *data, double threshold);

/* Replaces the edges by all those among the rows of `data`. */
sm_status sm_search_shares(sm_star_job *star, const sm_data *data, double threshold,
                           sm_searcher *search);

#endif
