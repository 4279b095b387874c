#include "engine/star/join_tile.h"

enum {
    FEWEST_KEYS = 1024,
    FEWEST_LINES = 64,
    MOST_LINES = 16384,
    SWEPT_PROBES = 256 /* at a time */
};

void sm_take_sparse_filter(sm_plan *plan, unsigned thread, sm_sparse_filter *filter,
                           sm_sparse_join *join)
{
    size_t room = plan->room / plan->threads;
    uint64_t entries = join->task.data->rows.entries;
    uint64_t useful_lines =
        sm_min(entries, (uint64_t)join->task.data->rows.longest_row * SM_SWEEP_ROWS) + 1;
    uint32_t keys = 1U << sm_floor_bits(sm_clamp(room / 16, FEWEST_KEYS, UINT16_MAX + 1));
    uint32_t lines = (uint32_t)sm_clamp(room / 4 / sizeof(sm_line), FEWEST_LINES,
                                        sm_min(useful_lines, MOST_LINES));
    *filter = (sm_sparse_filter){
        .join = join,
        .thread = thread,
        .tile.slots = sm_take(plan, "tiles", keys, sizeof *filter->tile.slots),
        .tile.key_mask = keys - 1,
        .tile.lines = sm_take(plan, "tiles", lines, sizeof(sm_line)),
        .line_count = lines,
        .hits = sm_take(plan, "tiles", SWEPT_PROBES, sizeof *filter->hits),
    };
    sm_take_edge_sink(plan, thread, &filter->sink, &join->candidates);
    if (plan->real) {
        memset(filter->tile.slots, 0, keys * sizeof *filter->tile.slots);
        memset(filter->tile.lines, 0, sizeof(sm_line));
    }
}

static const sm_record *record_of(const sm_sparse_filter *filter, sm_posting posting)
{
    return (const sm_record *)(filter->words + posting.offset);
}

/* Finds the terms of each member from its group on. */
static void find_spans(const sm_sparse_filter *filter, sm_list list)
{
    for (size_t index = 0; index < list.count; index++) {
        sm_posting posting = list.postings[index];
        const sm_record *record = record_of(filter, posting);
        uint32_t before = (uint32_t)sm_record_words(record->mark_count, posting.mark.skipped);
        list.spans[index] =
            (sm_span){posting.offset + before, record->term_count - posting.mark.skipped};
    }
}

static unsigned level_of(sm_list list, size_t index)
{
    return list.postings[index].mark.level;
}

/* The highest level of a neighbor of a member with this one, by the product of their reaches. */
static unsigned last_level(const sm_sparse_join *join, unsigned level)
{
    if (join->one_group)
        return SM_LEVELS;
    double least_reach = join->task.least_cosine * SM_LEVELS / (SM_LEVELS - level);
    return least_reach < 1 ? (unsigned)((1 - least_reach) * SM_LEVELS) : 0;
}

/* Two rows are members of a few groups, so a merge is quick. */
static bool meet_before(const sm_record *a, const sm_record *b, uint16_t group)
{
    const sm_mark *in_a = a->marks;
    const sm_mark *in_b = b->marks;
    while (in_a->group != in_b->group) {
        bool lower = in_a->group < in_b->group;
        in_a += lower;
        in_b += !lower;
    }
    return in_a->group != group;
}

static void propose(sm_sparse_filter *filter, sm_posting row, sm_posting probe, bool same_list)
{
    const sm_record *a = record_of(filter, row);
    const sm_record *b = record_of(filter, probe);
    bool in_order = same_list || row.mark.level < probe.mark.level ||
                    (row.mark.level == probe.mark.level && a->row < b->row);
    if (in_order && !meet_before(a, b, row.mark.group))
        sm_push_edge(&filter->sink, (sm_edge){a->row, b->row, 0});
}

/* Sweeps the probes in `range` past the tile, which holds `held`. */
static void sweep(sm_sparse_filter *filter, sm_list held, sm_list probes, sm_range range,
                  bool same_list)
{
    const sm_join_task *task = &filter->join->task;
    /* The weights are rounded up, so the sum of their products over 2^16 is above this. */
    int32_t limit = (int32_t)floor(task->least_cosine * SM_UNIT_WEIGHT * SM_UNIT_WEIGHT * 0x1p-16);
    for (size_t first = range.first; first < range.end; first += SWEPT_PROBES) {
        size_t hits = task->job->kernel->sweep(
            &filter->tile, (const sm_term *)filter->words, probes.spans + first,
            sm_min(range.end - first, SWEPT_PROBES), limit, filter->hits);
        for (const sm_hit *hit = filter->hits; hit < filter->hits + hits; hit++) {
            const sm_posting *probe = &probes.postings[first + hit->probe];
            size_t end =
                same_list ? sm_min((size_t)(probe - held.postings), held.count) : held.count;
            for (size_t word = 0; word < SM_SWEEP_ROWS / 64; word++)
                for (uint64_t mask = hit->rows[word]; mask; mask &= mask - 1) {
                    size_t lane = word * 64 + (size_t)__builtin_ctzll(mask);
                    if (lane >= end)
                        break;
                    propose(filter, held.postings[lane], *probe, same_list);
                }
        }
    }
}

/* Fills the tile with the first members of a list, and gives them. Where terms share a line, it
 * keeps the larger weight, which can only raise a score. That happens when their keys collide, and
 * when one row has more terms than the tile has lines. */
static sm_list fill_tile(sm_sparse_filter *filter, sm_list list)
{
    sm_sparse_tile tile = filter->tile;
    uint32_t lines = filter->line_count;
    uint32_t used = 1;
    size_t lane = 0;
    do {
        const sm_term *terms = (const sm_term *)filter->words + list.spans[lane].first;
        for (const sm_term *term = terms; term < terms + list.spans[lane].count; term++) {
            uint16_t *slot = &tile.slots[term->key & tile.key_mask];
            if (!*slot && used < lines)
                memset(tile.lines[used], 0, sizeof(sm_line));
            if (!*slot)
                *slot = (uint16_t)(used < lines ? used++ : 1 + term->key % (lines - 1));
            uint16_t *weight = &tile.lines[*slot][lane];
            *weight = (uint16_t)sm_max(*weight, term->weight);
        }
        lane++;
    } while (lane < sm_min(list.count, SM_SWEEP_ROWS) && list.spans[lane].count <= lines - used);
    list.count = lane;
    return list;
}

static void empty_tile(sm_sparse_filter *filter, sm_list held)
{
    for (size_t lane = 0; lane < held.count; lane++) {
        const sm_term *terms = (const sm_term *)filter->words + held.spans[lane].first;
        for (const sm_term *term = terms; term < terms + held.spans[lane].count; term++)
            filter->tile.slots[term->key & filter->tile.key_mask] = 0;
    }
}

sm_status sm_filter_lists(sm_sparse_filter *filter, sm_list rows, sm_list probes)
{
    const sm_sparse_join *join = filter->join;
    bool same_list = rows.postings == probes.postings;
    uint64_t members = join->groups[rows.postings[0].mark.group].members;
    find_spans(filter, rows);
    if (!same_list)
        find_spans(filter, probes);
    sm_range range = {0, probes.count};
    uint64_t reported = 0;
    for (size_t first = 0; first < rows.count;) {
        unsigned level = level_of(rows, first);
        range.first = same_list ? first + 1 : range.first;
        while (range.first < range.end && level_of(probes, range.first) < level)
            range.first++;
        for (unsigned last = last_level(join, level);
             range.first < range.end && level_of(probes, range.end - 1) > last;)
            range.end--;
        if (range.first >= range.end)
            break;
        sm_list held = fill_tile(
            filter, (sm_list){rows.postings + first, rows.spans + first, rows.count - first});
        sweep(filter, held, probes, range, same_list);
        empty_tile(filter, held);
        first += held.count;
        /* A member counts as done once it has met all of its group. */
        uint64_t done = first * probes.count / members;
        SM_TRY(sm_progress(join->task.job, filter->thread, done - reported));
        reported = done;
    }
    return sm_progress(join->task.job, filter->thread,
                       rows.count * probes.count / members - reported);
}
