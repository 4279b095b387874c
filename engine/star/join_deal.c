/* Divides the groups among the shares, and those of one share among the workers, which are the
 * threads of all ranks. */
#include "engine/star/join_parts.h"

enum {
    /* Loading a member costs as much as scoring it against so many others. */
    MEMBERS_PER_LOAD = 1024,
    /* A group with more than this fraction of a worker's cost is divided among all, by rows. */
    SHARED_FRACTION = 8
};

static double cost_of(const sm_column_group *group)
{
    return group->members < 2 ? 0 : group->members * ((double)group->members + MEMBERS_PER_LOAD);
}

/* The place before which the members cost as much as `done` shares. */
static uint64_t share_start(const sm_sparse_join *join, uint64_t done, uint64_t shares)
{
    double left = 0;
    for (uint32_t group = 0; group < join->group_count; group++)
        left += cost_of(&join->groups[group]);
    left = left * (double)done / (double)shares;
    for (uint64_t group = 0; done < shares && group < join->group_count; group++) {
        double cost = cost_of(&join->groups[group]);
        if (left < cost)
            return group * SM_GROUP_PLACES + (uint64_t)(left / cost * SM_GROUP_PLACES);
        left -= cost;
    }
    return (uint64_t)join->group_count * SM_GROUP_PLACES;
}

/* How much of a group the share has, from 0 to 1. */
static double part_of(const sm_sparse_join *join, uint64_t group)
{
    uint64_t first = sm_max(join->share.first, group * SM_GROUP_PLACES);
    uint64_t end = sm_min(join->share.end, (group + 1) * SM_GROUP_PLACES);
    return first < end ? (double)(end - first) / SM_GROUP_PLACES : 0;
}

/* Neighboring groups cost about the same, so dealing them out in turn is fair. */
uint64_t sm_deal_groups(sm_sparse_join *join, int32_t workers)
{
    const sm_search_position *position = &join->task.edges->shares.position;
    join->share = (sm_range){share_start(join, position->done, position->count),
                             share_start(join, position->done + 1, position->count)};
    double all = 0;
    for (uint32_t number = 0; number < join->group_count; number++)
        all += cost_of(&join->groups[number]) * part_of(join, number);
    double members = 0;
    int32_t dealt = 0;
    for (uint32_t number = 0; number < join->group_count; number++) {
        sm_column_group *group = &join->groups[number];
        double part = group->members < 2 ? 0 : part_of(join, number);
        if (part == 0)
            group->worker = SM_NO_WORKER;
        else if (part < 1 || (workers > 1 && cost_of(group) * workers * SHARED_FRACTION > all))
            group->worker = SM_EVERY_WORKER;
        else
            group->worker = dealt++ % workers;
        members += group->members * part;
    }
    return (uint64_t)members;
}
