/* Reading some of the rows, and making a data set of them. */
#ifndef SM_ENGINE_STAR_SUBSET_H
#define SM_ENGINE_STAR_SUBSET_H

#include "engine/star/star.h"

/* Fetches rows by number: one by one or, where they lie close, with those that follow. */
typedef struct sm_picker {
    sm_scan scan;
    sm_batch batch;
    bool reads_on;
} sm_picker;

void sm_take_picker(sm_plan *plan, unsigned thread, sm_picker *picker, const sm_rows *rows,
                    size_t bytes);

/* Announces that about `count` of all the rows will be picked in rising order. */
void sm_picker_start(sm_picker *picker, uint64_t count);

/* The row is valid until the next pick. */
sm_status sm_pick(sm_picker *picker, uint64_t number, sm_row *row);

typedef struct sm_subset {
    sm_data data;
    sm_part part;
} sm_subset;

/* The step that copies to SM_SUBSET the rows whose marks are below `limit`, about `expected` of
 * them. Unless the job is at work, the subset has the shape of all rows. */
sm_status sm_copy_subset(sm_star_job *star, const char *name, uint64_t limit, uint64_t expected,
                         sm_subset *subset);

#endif
