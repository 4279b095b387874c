/* Marking rows by their content, as copies.h defines it. Marks do not depend on the type that the
 * numbers are stored in, or on whether zeros are stored. */
#ifndef SM_ENGINE_STAR_IDENTICAL_H
#define SM_ENGINE_STAR_IDENTICAL_H

#include "engine/star/star.h"

/* The step that checks the rows and writes SM_MARKS. */
sm_status sm_mark_rows(sm_star_job *star);

#endif
