/* Divides the groups among the workers, which are the threads of all ranks, and brings their
 * members into memory. A worker scans the records for as many groups as fit. A group that is too
 * large for that is joined piece against piece. */
#include "engine/star/join_tile.h"

#include "io/radix.h"

enum {
    POSTING_WORDS = (sizeof(sm_posting) + sizeof(sm_span)) / 4,
    GLANCED_MARKS = 12,
    MOST_WORDS = 1 << 30,
    /* A group with more than this fraction of a worker's pairs is divided among all, by rows. */
    SHARED_FRACTION = 8
};

typedef struct sm_sweeper {
    const sm_sparse_join *join;
    int32_t number;
    int32_t workers;
    sm_window window;
    uint32_t *words;
    size_t capacity;
    sm_sparse_filter filter;
} sweeper;

/* Loaded members. Records fill its room from the bottom, and postings and spans from the top. */
typedef struct piece {
    sm_range groups;
    sm_range records;           /* the words of the file that were scanned */
    const struct piece *others; /* it takes the members that this one lacks; NULL: the worker's */
    sm_range room;              /* the worker's words that are still free */
    sm_posting *postings;
    size_t count;
} piece;

static void lay_out(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    const sm_rows *rows = &join->task.data->rows;
    uint64_t longest = sm_longest_record(rows);
    uint64_t useful = 2 * (rows->count * sm_record_words(0, 0) + 2 * rows->entries) +
                      POSTING_WORDS * rows->entries;
    uint64_t fewest = sm_max(2 * (longest + POSTING_WORDS + 2), SM_BLOCK_BYTES);
    uint64_t words = sm_clamp(plan->room / plan->threads / 4, fewest, sm_min(useful, MOST_WORDS));
    join->sweepers = sm_take(plan, "threads", plan->threads, sizeof *join->sweepers);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sweeper *own = SM_SLOT(join->sweepers, thread);
        *own = (sweeper){.join = join, .capacity = sm_round_up(words, 4)};
        sm_take_window(plan, thread, &own->window, sm_stream_bytes(plan) + 4 * longest);
        own->words = sm_take(plan, "records", own->capacity, 4);
        sm_take_sparse_filter(plan, thread, &own->filter, join);
        own->filter.words = own->words;
    }
}

static bool takes(const sweeper *own, const piece *loaded, uint16_t group, uint32_t row,
                  uint64_t at)
{
    int32_t worker = own->join->groups[group].worker;
    if (worker != own->number && worker != SM_EVERY_WORKER)
        return false;
    bool mine = worker == own->number || row % (uint32_t)own->workers == (uint32_t)own->number;
    const piece *others = loaded->others;
    return others ? !mine || at < others->records.first || at >= others->records.end : mine;
}

/* Takes the record if it has members for the piece. False if it does not fit. Only a piece of one
 * group can run out of room, so no record is taken in part. */
static bool offer(sweeper *own, piece *loaded, const sm_record *record, uint64_t words)
{
    uint64_t offset = loaded->room.first;
    for (const sm_mark *mark = record->marks; mark < record->marks + record->mark_count; mark++) {
        if (mark->group - loaded->groups.first >= loaded->groups.end - loaded->groups.first ||
            !takes(own, loaded, mark->group, record->row, loaded->records.end))
            continue;
        if (offset + words + POSTING_WORDS > loaded->room.end)
            return false;
        if (loaded->room.first == offset)
            memcpy(own->words + offset, record, words * 4);
        loaded->room = (sm_range){offset + words, loaded->room.end - POSTING_WORDS};
        *--loaded->postings = (sm_posting){(uint32_t)offset, *mark};
        loaded->count++;
    }
    return true;
}

/* Whether a record may be in one of the groups, found without branches. It reads GLANCED_MARKS
 * words of marks, however many the record has. */
static bool glance(const sm_record *record, sm_range groups)
{
    typedef int32_t four __attribute__((vector_size(16)));
    typedef uint32_t four_marks __attribute__((vector_size(16)));
    four found = {0};
#pragma GCC unroll 4
    for (int32_t first = 0; first < GLANCED_MARKS; first += 4) {
        four_marks marks;
        memcpy(&marks, record->marks + first, sizeof marks);
        four group = (four)(marks >> 16);
        found |= (group >= (int32_t)groups.first) & (group < (int32_t)groups.end) &
                 ((four){0, 1, 2, 3} + first < (int32_t)record->mark_count);
    }
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1] | (record->mark_count > GLANCED_MARKS)) != 0;
}

/* Offers the whole records among `count` words. False once the piece is full. */
static bool offer_all(sweeper *own, piece *loaded, const uint32_t *words, size_t count)
{
    for (size_t at = 0; at + sm_record_words(0, 0) <= count;) {
        const sm_record *record = (const sm_record *)(words + at);
        uint64_t length = sm_record_words(record->mark_count, record->term_count);
        if (at + length > count)
            break;
        bool near_end = at + sm_record_words(GLANCED_MARKS, 0) > count;
        if ((near_end || glance(record, loaded->groups)) && !offer(own, loaded, record, length))
            return false;
        at += length;
        loaded->records.end += length;
    }
    return true;
}

/* Scans from the word `first` until the piece is full or the records end. */
static sm_status load(sweeper *own, piece *loaded, uint64_t first)
{
    const sm_sparse_join *join = own->join;
    loaded->records = (sm_range){first, first};
    loaded->postings = (sm_posting *)(own->words + loaded->room.end);
    for (bool open = true; open && loaded->records.end < join->record_words;) {
        size_t count = sm_min(own->window.capacity / 4, join->record_words - loaded->records.end);
        const void *words = NULL;
        SM_TRY(sm_window_fetch(&own->window, (sm_array){join->records, 0}, loaded->records.end * 4,
                               count * 4, &words));
        open = offer_all(own, loaded, words, count);
    }
    sm_radix_sort((sm_sorter_shape){sizeof(sm_posting), 1}, loaded->postings,
                  loaded->postings - loaded->count, (uint32_t)loaded->count);
    return SM_OK;
}

/* The members of a group, which is no lower than that of the last call with this cursor. */
static sm_list next_list(const piece *loaded, size_t *cursor, uint64_t group)
{
    size_t first = *cursor;
    while (first < loaded->count && loaded->postings[first].mark.group < group)
        first++;
    size_t end = first;
    while (end < loaded->count && loaded->postings[end].mark.group == group)
        end++;
    *cursor = end;
    return (sm_list){loaded->postings + first, (sm_span *)(loaded->postings - loaded->count),
                     end - first};
}

static sm_status filter_pieces(sweeper *own, const piece *rows, const piece *probes)
{
    size_t row_cursor = 0;
    size_t probe_cursor = 0;
    while (probe_cursor < probes->count) {
        uint16_t group = probes->postings[probe_cursor].mark.group;
        sm_list probe_list = next_list(probes, &probe_cursor, group);
        sm_list row_list = next_list(rows, &row_cursor, group);
        if (row_list.count > 0)
            SM_TRY(sm_filter_lists(&own->filter, row_list, probe_list));
    }
    return SM_OK;
}

typedef struct round {
    sm_range groups;
    uint64_t words; /* the most that its members need */
    bool shared;
} round_of_groups;

/* Each member is in one piece of its worker, which meets itself and then all other members. */
static sm_status join_round(sweeper *own, round_of_groups next)
{
    uint64_t end = own->join->record_words;
    size_t room = next.words <= own->capacity ? own->capacity : own->capacity / 2;
    for (uint64_t first = 0; first < end;) {
        piece rows = {.groups = next.groups, .room = {0, room}};
        SM_TRY(load(own, &rows, first));
        SM_TRY(filter_pieces(own, &rows, &rows));
        bool whole = !next.shared && first == 0 && rows.records.end == end;
        sm_range rest = room == own->capacity ? rows.room : (sm_range){room, own->capacity};
        for (uint64_t from = 0; !whole && rows.count > 0 && from < end;) {
            piece probes = {.groups = next.groups, .others = &rows, .room = rest};
            SM_TRY(load(own, &probes, from));
            SM_TRY(filter_pieces(own, &rows, &probes));
            from = probes.records.end;
        }
        first = rows.records.end;
    }
    return SM_OK;
}

/* As many groups as fit, with at least one of the worker's if any is left. A piece holds a record
 * once, however many of its groups the row is in. */
static round_of_groups plan_round(const sweeper *own, uint64_t first)
{
    const sm_sparse_join *join = own->join;
    round_of_groups next = {.groups = {first, first}};
    uint64_t words = 0;
    uint64_t members = 0;
    for (; next.groups.end < join->group_count; next.groups.end++) {
        const sm_column_group *group = &join->groups[next.groups.end];
        if (group->worker != own->number && group->worker != SM_EVERY_WORKER)
            continue;
        bool shared = next.shared || group->worker == SM_EVERY_WORKER;
        words += group->words;
        members += group->members;
        uint64_t needed =
            sm_min(words, join->record_words * (shared ? 2 : 1)) + members * POSTING_WORDS;
        if (needed > own->capacity && next.words > 0)
            break;
        next.words = needed;
        next.shared = shared;
    }
    return next;
}

static sm_status sweep_groups(void *state, unsigned thread)
{
    const sm_sparse_join *join = state;
    sweeper *own = &join->sweepers[thread];
    for (uint64_t first = 0; own->workers > 0 && first < join->group_count;) {
        round_of_groups next = plan_round(own, first);
        if (next.words > 0)
            SM_TRY(join_round(own, next));
        first = next.groups.end;
    }
    return sm_flush_edges(&own->filter.sink);
}

/* Neighboring groups cost about the same, so dealing them out in turn is fair. Gives the members
 * of all groups that have a pair. */
static uint64_t deal_groups(sm_sparse_join *join, int32_t workers)
{
    double pairs = 0;
    for (uint32_t group = 0; group < join->group_count; group++)
        pairs += (double)join->groups[group].members * join->groups[group].members;
    uint64_t members = 0;
    int32_t dealt = 0;
    for (sm_column_group *group = join->groups; group < join->groups + join->group_count; group++) {
        double share = (double)group->members * group->members * workers * SHARED_FRACTION;
        if (group->members < 2)
            group->worker = workers;
        else if (workers > 1 && share > pairs)
            group->worker = SM_EVERY_WORKER;
        else
            group->worker = dealt++ % workers;
        members += group->members < 2 ? 0 : group->members;
    }
    return members;
}

static sm_status run(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    int64_t threads = sm_threads(job);
    sm_reduce(job, &threads, 1, SM_MIN);
    int32_t workers = (int32_t)threads * job->ranks;
    for (int32_t thread = 0; thread < threads; thread++) {
        join->sweepers[thread].number = thread * job->ranks + job->rank;
        join->sweepers[thread].workers = workers;
    }
    sm_pass_begin(job, "join", 0, deal_groups(join, workers) / (uint64_t)job->ranks);
    SM_TRY(sm_parallel(job, sweep_groups, join));
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_sweep_phase(sm_sparse_join *join)
{
    return (sm_phase){
        .name = "sweep", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}
