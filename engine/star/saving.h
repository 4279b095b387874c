/* Checkpoints of the graph. One holds how far the search has come, and what all ranks have found.
 */
#ifndef SM_ENGINE_STAR_SAVING_H
#define SM_ENGINE_STAR_SAVING_H

#include "engine/star/star.h"

/* The step that begins the search at this threshold, from the checkpoint if the job resumes, and
 * has it offer a checkpoint after each share. */
sm_status sm_begin_graph(sm_star_job *star, double threshold);

/* Saves the edges if that is due and some are unsaved. With `another_follows`, the job will offer
 * them again. */
sm_status sm_offer_graph(sm_star_job *star, bool another_follows);

#endif
