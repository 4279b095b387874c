/* The scans of the seeding. Each row remembers its nearest seed, and new seeds contest that. Rows
 * are drawn by priority sampling: a row's priority is its mass, the weight times the squared
 * distance, over a random number of its own. So a draw does not depend on who scans which rows. */
#ifndef SM_ENGINE_KMEANS_CONTEST_H
#define SM_ENGINE_KMEANS_CONTEST_H

#include "engine/kmeans/leaders.h"
#include "engine/kmeans/ledger.h"
#include "engine/kmeans/model.h"
#include "engine/kmeans/nearest.h"

typedef struct sm_contest {
    sm_model *model; /* its centers hold the seeds of each scan */
    const sm_source *source;
    uint64_t stream; /* of random numbers */
    double largest_weight;
    sm_leaders drawn;
    int64_t *tallies; /* in proportion to weights or gains, as the last scan says */

    size_t tally_count;
    sm_sweep sweep;
    sm_centers centers;
    sm_ledger ledger;
    struct sm_contestant *contestants;
    bool blank;
    const sm_leader *seeds;
    double largest_mass;
} sm_contest;

void sm_take_contest(sm_plan *plan, sm_contest *contest, size_t tally_count);

/* Begins by drawing `count` rows by their weights alone. sm_contest_end closes its scratch. */
sm_status sm_contest_begin(sm_contest *contest, size_t count);
sm_status sm_contest_end(sm_contest *contest);

/* Makes seeds of rows, under the numbers in their tags, tallies the weight of each seed's rows, and
 * draws `wanted` more. Fewer are drawn if fewer rows differ from all seeds. */
sm_status sm_add_seeds(sm_contest *contest, const sm_leader *seeds, size_t count, size_t wanted);

/* Tallies, for each drawn row, the mass that it would take away as a seed beside the others. */
sm_status sm_try_drawn(sm_contest *contest);

/* Copies rows to the model's centers. */
sm_status sm_load_seeds(sm_contest *contest, const sm_leader *seeds, size_t count);

#endif
