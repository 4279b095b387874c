#include "engine/star/shares.h"

#include <math.h>

enum {
    MOST_SHARES = 1024,
    EAGER_SHARES = 8,
    LEAST_THREAD_ROWS = 4096 /* in a share, so that its blocks keep their size */
};

bool sm_can_be_saved(const sm_search_position *position, const sm_rows *rows)
{
    return position->done > 0 && position->done <= position->count &&
           position->count <= MOST_SHARES &&
           position->grouping.groups <= (sm_is_sparse(rows) ? SM_MOST_GROUPS : 0) &&
           position->grouping.cell_bits <= SM_MOST_CELL_BITS;
}

sm_status sm_search_shares(sm_job *job, sm_shares *shares, double wanted, sm_step *search,
                           void *state)
{
    sm_search_position *position = &shares->position;
    if (job->settings.checkpoints.at_every_chance)
        wanted = EAGER_SHARES;
    if (position->count == 0 && shares->after_each)
        position->count = sm_agree(job, (uint64_t)fmin(wanted, MOST_SHARES), SM_MIN);
    position->count = sm_max(position->count, 1);
    while (position->done < position->count) {
        SM_TRY(search(state));
        position->done++;
        if (shares->after_each)
            SM_TRY(shares->after_each(shares->state));
    }
    return SM_OK;
}

double sm_shares_of_all_pairs(const sm_job *job, const sm_rows *rows, double cells)
{
    double count = (double)rows->count;
    return fmin(count * count / 2 * rows->columns / cells,
                count / LEAST_THREAD_ROWS / job->settings.threads / job->ranks);
}
