#include "engine/kmeans/keeper.h"

typedef struct sm_seeker {
    sm_search search;
    sm_move *moves; /* this and the next of a batch */
    int32_t *labels;
} sm_seeker;

static sm_keepsake best_keepsake(const sm_source *source, uint32_t k, bool online)
{
    if (online)
        return SM_JUST_LABEL;
    if (sm_sparse(source))
        return SM_SPARSE_MARGIN;
    return sm_margins_suit(source, k) ? SM_MARGIN : SM_GROUP_BOUNDS;
}

static bool has_bounds(const sm_keeper *keeper)
{
    return keeper->keeps == SM_GROUP_BOUNDS || keeper->keeps == SM_SPARSE_MARGIN;
}

void sm_take_keeper(sm_plan *plan, sm_keeper *keeper, const sm_source *source, uint32_t k,
                    bool online)
{
    *keeper =
        (sm_keeper){.keeps = best_keepsake(source, k, online), .margins.centers = &keeper->centers};
    bool grouped = keeper->keeps == SM_GROUP_BOUNDS;
    uint32_t groups = grouped ? sm_group_count(source, k) : 0;
    size_t bounds_bytes = grouped              ? sm_bounds_bytes(groups)
                          : has_bounds(keeper) ? sizeof(float)
                                               : 0;
    size_t room = sm_take_sweep(plan, &keeper->sweep, source, sm_pruned_rows(groups));
    size_t batch_rows = keeper->sweep.most_rows;
    size_t resident_rows = room / (sizeof(int32_t) + bounds_bytes);
    keeper->sweep.fixed_shares = online;
    sm_take_centers(plan, &keeper->centers, source, grouped ? 0 : k);
    if (keeper->keeps == SM_SPARSE_MARGIN)
        sm_take_sways(plan, &keeper->sways, &keeper->centers, k, batch_rows);
    if (grouped) {
        sm_take_groups(plan, &keeper->groups, &keeper->centers, k);
        sm_take_pruning(plan, &keeper->pruning, &keeper->groups, batch_rows);
    }
    keeper->seekers = sm_take(plan, "threads", plan->threads, sizeof *keeper->seekers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sm_seeker *own = SM_SLOT(keeper->seekers, thread);
        if (!grouped)
            sm_take_search(plan, &own->search, &keeper->centers, k);
        own->search.tight_lower = online;
        own->labels = sm_take(plan, "row state", batch_rows, sizeof *own->labels);
        own->moves = sm_take(plan, "row state", batch_rows, sizeof *own->moves);
    }
    sm_take_ledger(plan, &keeper->labels, &keeper->sweep, sizeof(int32_t), resident_rows);
    if (has_bounds(keeper))
        sm_take_ledger(plan, &keeper->bounds, &keeper->sweep, bounds_bytes, resident_rows);
}

sm_status sm_keeper_open(sm_keeper *keeper, double *centers, uint32_t k, sm_leaders *leaders)
{
    keeper->blank = true;
    SM_TRY(sm_centers_set(&keeper->centers, centers, k));
    SM_TRY(sm_ledger_open(&keeper->labels));
    if (has_bounds(keeper))
        SM_TRY(sm_ledger_open(&keeper->bounds));
    return keeper->keeps == SM_GROUP_BOUNDS ? sm_form_groups(&keeper->groups, leaders) : SM_OK;
}

sm_status sm_keeper_close(sm_keeper *keeper)
{
    SM_TRY(sm_ledger_close(&keeper->bounds));
    return sm_ledger_close(&keeper->labels);
}

/* Only preparing a row shows whether it is absent, which its first label must say. */
sm_sweep sm_relabelling_sweep(const sm_keeper *keeper)
{
    sm_sweep sweep = keeper->sweep;
    sweep.lazy =
        keeper->keeps != SM_JUST_LABEL && !(keeper->blank && sm_is_transformed(sweep.source));
    return sweep;
}

static sm_status label_within_bounds(const sm_keeper *keeper, unsigned thread,
                                     const sm_points *points, int32_t *labels)
{
    void *bounds = NULL;
    SM_TRY(sm_ledger_lend(&keeper->bounds, thread, sm_rows_of(points), keeper->blank, &bounds));
    if (keeper->keeps == SM_SPARSE_MARGIN)
        sm_relabel_sparse(&keeper->sways, thread, &keeper->seekers[thread].search.sparse, points,
                          labels, bounds);
    else
        sm_relabel(&keeper->pruning, thread, points, keeper->blank, labels, bounds);
    return sm_ledger_save(&keeper->bounds, thread, sm_rows_of(points));
}

/* Finds the rows that move by comparing their labels, without a branch for each. */
static sm_status relabel_all(const sm_keeper *keeper, unsigned thread, const sm_points *points,
                             sm_online_task *task, int32_t *labels, size_t *moved)
{
    sm_seeker *own = &keeper->seekers[thread];
    const int32_t *before = memcpy(own->labels, labels, points->batch.count * sizeof *labels);
    if (task)
        sm_label_online(task, &own->search, points, labels);
    else if (has_bounds(keeper))
        SM_TRY(label_within_bounds(keeper, thread, points, labels));
    else
        sm_label_points(&own->search, &keeper->centers, points, labels);
    sm_move *move = own->moves;
    for (uint32_t point = 0, count = (uint32_t)points->batch.count; point < count; point++) {
        *move = (sm_move){point, before[point], labels[point]};
        move += move->from != move->to;
    }
    *moved = (size_t)(move - own->moves);
    return SM_OK;
}

sm_status sm_relabel_points(const sm_keeper *keeper, unsigned thread, const sm_points *points,
                            sm_online_task *task, sm_moves *moves)
{
    sm_seeker *own = &keeper->seekers[thread];
    int32_t *words = NULL;
    SM_TRY(sm_ledger_lend(&keeper->labels, thread, sm_rows_of(points), keeper->blank, &words));
    if (keeper->blank)
        memset(words, 0xff, points->batch.count * sizeof *words);
    moves->list = own->moves;
    if (keeper->keeps == SM_MARGIN)
        moves->count = sm_renew_margins(&keeper->margins, &own->search, points, words, own->moves);
    else
        SM_TRY(relabel_all(keeper, thread, points, task, words, &moves->count));
    bool changed = moves->count || keeper->blank || keeper->keeps == SM_MARGIN;
    return changed ? sm_ledger_save(&keeper->labels, thread, sm_rows_of(points)) : SM_OK;
}

sm_status sm_kept_labels(const sm_keeper *keeper, unsigned thread, const sm_points *points,
                         const int32_t **labels)
{
    SM_TRY(sm_ledger_lend(&keeper->labels, thread, sm_rows_of(points), false, labels));
    if (keeper->keeps != SM_MARGIN)
        return SM_OK;
    const int32_t *words = *labels;
    int32_t *plain = keeper->seekers[thread].labels;
    for (size_t point = 0; point < points->batch.count; point++)
        plain[point] = sm_label_in(words[point]);
    *labels = plain;
    return SM_OK;
}

/* A plain label has no margin, and sways take all from sparse rows after a refill. */
sm_status sm_overrule_label(const sm_keeper *keeper, uint64_t row, int32_t label)
{
    sm_range rows = {row, row + 1};
    int32_t *word = NULL;
    SM_TRY(sm_ledger_lend(&keeper->labels, 0, rows, true, &word));
    *word = label;
    SM_TRY(sm_ledger_save(&keeper->labels, 0, rows));
    if (keeper->keeps != SM_GROUP_BOUNDS)
        return SM_OK;
    sm_row_bounds *bounds = NULL;
    SM_TRY(sm_ledger_lend(&keeper->bounds, 0, rows, true, &bounds));
    sm_forget_bounds(&keeper->groups, bounds);
    return sm_ledger_save(&keeper->bounds, 0, rows);
}

sm_status sm_keeper_follow(sm_keeper *keeper, const float *drifts)
{
    sm_sways_end(&keeper->sways);
    SM_TRY(sm_centers_follow(&keeper->centers, drifts));
    if (keeper->keeps == SM_MARGIN)
        sm_margins_follow(&keeper->margins, drifts);
    return keeper->keeps == SM_GROUP_BOUNDS ? sm_groups_follow(&keeper->groups, drifts) : SM_OK;
}

sm_status sm_keeper_move(const sm_keeper *keeper, const sm_partition *next)
{
    SM_TRY(sm_ledger_move(&keeper->labels, next));
    return has_bounds(keeper) ? sm_ledger_move(&keeper->bounds, next) : SM_OK;
}
