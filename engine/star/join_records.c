/* Counts the columns, groups them, and rewrites each sparse row as a record for the filter. */
#include "engine/star/join_marks.h"

#include <stdatomic.h>

enum {
    FEWEST_CELLS = 1024,
    MOST_CELLS = 1 << SM_MOST_CELL_BITS,
    SAMPLED_ROWS = 512,
    SHUFFLING_PRIME = 2659, /* pairs distant rows, as near ones are often alike */
    /* Costs, in sweeps of one term past a tile. */
    MEMBER_COST = 40,
    LOADED_TERM_COST = 4,
    PROBE_COST = 4
};

/* Of the gap between the scores of ordinary pairs and the threshold. */
#define FOLDED_SHARE 0.65

typedef struct sm_recorder {
    sm_sparse_join *join;
    unsigned thread;
    sm_scan scan;
    sm_scan partner; /* the first thread's, for pairs of the sample */
    sm_cell *cells;  /* the first thread's serve all, once they are summed */
    sm_column_group *groups;
    sm_marker marker;
    uint32_t *buffer;
    size_t capacity;
    size_t used;
} recorder;

static void lay_out(sm_plan *plan, void *state)
{
    sm_sparse_join *join = state;
    const sm_rows *rows = &join->task.data->rows;
    uint64_t useful = sm_min(2 * sm_min(rows->columns, rows->entries), MOST_CELLS + 1) - 1;
    uint64_t cells = sm_clamp(plan->room / 8 / plan->threads, FEWEST_CELLS,
                              rows->entries ? useful : FEWEST_CELLS);
    join->cell_bits =
        join->resumed.groups ? (unsigned)join->resumed.cell_bits : sm_floor_bits(cells);
    join->recorders = sm_take(plan, "threads", plan->threads, sizeof *join->recorders);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        recorder *own = SM_SLOT(join->recorders, thread);
        *own = (recorder){.join = join,
                          .thread = thread,
                          .marker = {.task = &join->task, .cell_bits = join->cell_bits}};
        sm_take_scan(plan, thread, &own->scan, rows, sm_stream_bytes(plan));
        if (thread == 0)
            sm_take_scan(plan, thread, &own->partner, rows, 0);
        own->cells = sm_take(plan, "column counts", 1ULL << own->marker.cell_bits, sizeof(sm_cell));
        own->groups = thread
                          ? sm_take(plan, "column groups", join->group_count, sizeof *own->groups)
                          : join->groups;
        own->marker.entries = sm_take(plan, "rows", rows->longest_row, sizeof *own->marker.entries);
        own->marker.terms = sm_take(plan, "rows", rows->longest_row, sizeof *own->marker.terms);
        own->capacity = sm_stream_bytes(plan) / 4 + sm_longest_record(rows);
        own->buffer = sm_take(plan, "write buffers", own->capacity, 4);
    }
}

/* Visits the batches that this thread claims. */
static sm_status visit_claims(recorder *own, sm_status (*visit)(recorder *, const sm_batch *))
{
    for (sm_range range; sm_claim(&own->join->claims, &range);) {
        sm_scan_start(&own->scan, range);
        for (sm_batch batch; range.first < range.end; range.first += batch.count) {
            SM_TRY(sm_scan_next(&own->scan, &batch));
            SM_TRY(visit(own, &batch));
            SM_TRY(sm_progress(own->join->task.job, own->thread, batch.count));
        }
    }
    return SM_OK;
}

static sm_status count_batch(recorder *own, const sm_batch *batch)
{
    unsigned bits = own->marker.cell_bits;
    uint64_t entries = batch->starts[batch->count] - batch->starts[0];
    for (uint64_t entry = 0; entry < entries; entry++)
        own->cells[sm_column_cell(batch->indices[entry], bits)].count++;
    return SM_OK;
}

static sm_status count_columns(void *state, unsigned thread)
{
    sm_sparse_join *join = state;
    recorder *own = &join->recorders[thread];
    memset(own->cells, 0, sizeof(sm_cell) << own->marker.cell_bits);
    memset(own->groups, 0, join->group_count * sizeof *own->groups);
    return visit_claims(own, count_batch);
}

/* Orders the cells by class. A group has about a tile of entries, or one common column. Keys count
 * from the commonest column, so that the busy ones share few cache lines. */
static void group_columns(sm_sparse_join *join, unsigned threads)
{
    sm_cell *cells = join->recorders[0].cells;
    uint32_t cell_count = 1U << join->cell_bits;
    uint64_t entries_before[SM_SIZE_CLASSES + 1] = {0};
    uint32_t cells_before[SM_SIZE_CLASSES + 1] = {0};
    for (uint32_t index = 0; index < cell_count; index++) {
        for (unsigned thread = 1; thread < threads; thread++)
            cells[index].count += join->recorders[thread].cells[index].count;
        entries_before[sm_size_class(cells[index].count) + 1] += cells[index].count;
        cells_before[sm_size_class(cells[index].count) + 1]++;
    }
    for (unsigned step = 0; step < SM_SIZE_CLASSES; step++) {
        entries_before[step + 1] += entries_before[step];
        cells_before[step + 1] += cells_before[step];
    }
    uint64_t size = sm_max(entries_before[SM_SIZE_CLASSES] / join->group_count + 1, SM_SWEEP_ROWS);
    for (uint32_t index = 0; index < cell_count; index++) {
        uint32_t count = cells[index].count;
        unsigned step = sm_size_class(count);
        cells[index].key = (uint16_t)(cell_count - ++cells_before[step]);
        cells[index].group = (uint16_t)(entries_before[step] / size);
        entries_before[step] += count;
    }
}

/* The record at the end of the buffer. */
static sm_record *next_record(recorder *own, uint64_t number, sm_row row)
{
    sm_record *record = (sm_record *)(own->buffer + own->used);
    record->row = (uint32_t)number;
    sm_list_entries(&own->marker, row);
    return record;
}

/* Row `index` of a sample of `size`, which is the same on every rank. */
static sm_status sample_row(sm_scan *scan, uint64_t index, uint64_t size, sm_row *row)
{
    sm_range stretch = sm_share((sm_range){0, scan->rows->count}, index, size);
    return sm_scan_row(scan, stretch.first + sm_mix(index) % (stretch.end - stretch.first), row);
}

/* About what the filter scores a pair without folding: its cosine, and for each term of the
 * shorter row a unit for rounding and one for keys that collide. */
static double expected_score(const sm_join_task *task, sm_row a, sm_row b)
{
    double cosine = sm_similarity(task->job, &task->data->rows, task->metric, a, b);
    if (task->metric == SM_JACCARD)
        cosine *= ((double)a.length + b.length) / (1 + cosine) / sqrt((double)a.length * b.length);
    return cosine + 2 * (double)sm_min(a.length, b.length) / SM_UNIT_WEIGHT;
}

/* A score that few pairs exceed: the second highest of a sample, as one may be a duplicate. */
static sm_status find_background(recorder *own, double *background)
{
    uint64_t size = sm_min(own->scan.rows->count, SAMPLED_ROWS / 2);
    double highest = *background = 0;
    sm_row rows[2];
    for (uint64_t index = 0; index < size; index++) {
        SM_TRY(sample_row(index % 2 ? &own->partner : &own->scan, index * SHUFFLING_PRIME % size,
                          size, &rows[index % 2]));
        double score = index > 0 ? expected_score(&own->join->task, rows[0], rows[1]) : 0;
        if (score > *background) {
            *background = fmin(score, highest);
            highest = fmax(score, highest);
        }
    }
    return SM_OK;
}

/* Folding adds up to the product of two folded lengths to a score. This folds as many of the
 * commonest columns as leave that, for seven rows in eight, well within the gap between the
 * background and the threshold. */
static sm_status choose_folding(sm_sparse_join *join)
{
    recorder *own = &join->recorders[0];
    double background = 0;
    SM_TRY(find_background(own, &background));
    double longest = sqrt(FOLDED_SHARE * fmax(join->task.least_cosine - background, 0));
    uint64_t size = sm_min(own->scan.rows->count, SAMPLED_ROWS / 8);
    uint64_t marked = 0;
    for (uint64_t index = 0; index < size && longest > 0; index++) {
        sm_row row;
        SM_TRY(sample_row(&own->scan, index, size, &row));
        sm_record *record = next_record(own, index, row);
        sm_mark_groups(&own->marker, longest, record);
        if (record->mark_count > 0)
            join->groups[record->marks[record->mark_count - 1].group].members++;
        marked += record->mark_count > 0;
    }
    join->first_folded = join->group_count;
    for (uint64_t longer = 0; marked > 0; join->first_folded--) {
        longer += join->groups[join->first_folded - 1].members;
        if (longer > marked / 8)
            break;
    }
    memset(join->groups, 0, join->group_count * sizeof *join->groups);
    return SM_OK;
}

/* Groups prune the pairs of short rows, but long rows meet in so many that it is cheaper to score
 * each pair once. This prices both ways. */
static sm_status choose_grouping(sm_sparse_join *join)
{
    recorder *own = &join->recorders[0];
    uint64_t size = sm_min(own->scan.rows->count, SAMPLED_ROWS);
    double tiles_per_row = (double)own->scan.rows->count / (double)sm_max(size, 1) / SM_SWEEP_ROWS;
    double grouped = 0;
    double whole = 0;
    for (uint64_t index = 0; index < size; index++) {
        sm_row row;
        SM_TRY(sample_row(&own->scan, index, size, &row));
        sm_record *record = next_record(own, index, row);
        sm_mark_one_group(&own->marker, join->first_folded, record);
        whole += (record->term_count + PROBE_COST) * (double)index * tiles_per_row;
        sm_mark_groups(&own->marker, join->task.least_cosine, record);
        for (uint32_t mark = 0; mark < record->mark_count; mark++) {
            double terms = record->term_count - record->marks[mark].skipped;
            double tiles = join->groups[record->marks[mark].group].members++ * tiles_per_row;
            grouped += MEMBER_COST + terms * LOADED_TERM_COST + (terms + PROBE_COST) * tiles;
        }
    }
    memset(join->groups, 0, join->group_count * sizeof *join->groups);
    /* Where a cosine of 0 suffices, neighbors need not share a column. */
    join->one_group = whole < grouped || join->task.least_cosine <= 0;
    join->cost = (join->one_group ? whole : grouped) * tiles_per_row * SM_SWEEP_ROWS;
    return SM_OK;
}

static sm_status flush_records(recorder *own)
{
    sm_sparse_join *join = own->join;
    size_t words = own->used;
    own->used = 0;
    uint64_t first = atomic_fetch_add(&join->record_words, words);
    return sm_channel_write(sm_thread_channel(join->task.job, own->thread),
                            (sm_array){join->records, 0}, first * 4, own->buffer, words * 4);
}

static sm_status record_batch(recorder *own, const sm_batch *batch)
{
    const sm_rows *rows = own->scan.rows;
    for (size_t index = 0; index < batch->count; index++) {
        if (own->used + sm_longest_record(rows) > own->capacity)
            SM_TRY(flush_records(own));
        sm_record *record =
            next_record(own, batch->first + index, sm_batch_row(rows, batch, index));
        if (own->join->one_group)
            sm_mark_one_group(&own->marker, own->join->first_folded, record);
        else
            sm_mark_groups(&own->marker, own->join->task.least_cosine, record);
        uint64_t words = sm_record_words(record->mark_count, record->term_count);
        for (uint32_t mark = 0; mark < record->mark_count; mark++) {
            own->groups[record->marks[mark].group].members++;
            own->groups[record->marks[mark].group].words += words;
        }
        memcpy(record->marks + record->mark_count, own->marker.terms,
               record->term_count * sizeof *own->marker.terms);
        own->used += record->mark_count ? words : 0;
    }
    return SM_OK;
}

static sm_status record_rows(void *state, unsigned thread)
{
    sm_sparse_join *join = state;
    recorder *own = &join->recorders[thread];
    SM_TRY(visit_claims(own, record_batch));
    return flush_records(own);
}

static sm_status run(sm_job *job, void *state)
{
    sm_sparse_join *join = state;
    unsigned threads = sm_threads(job);
    sm_range all = {0, join->task.data->rows.count};
    sm_pass_begin(job, "index", 0, 2 * all.end);
    /* The ranks divide the work by groups, so theirs must be the same. */
    join->group_count = (uint32_t)sm_agree(job, join->group_count, SM_MIN);
    join->cell_bits = (unsigned)sm_agree(job, join->cell_bits, SM_MIN);
    for (unsigned thread = 0; thread < threads; thread++) {
        join->recorders[thread].marker.cells = join->recorders[0].cells;
        join->recorders[thread].marker.cell_bits = join->cell_bits;
    }

    sm_claims_start(&join->claims, all, 1, threads);
    SM_TRY(sm_parallel(job, count_columns, join));
    group_columns(join, threads);
    SM_TRY(choose_folding(join));
    SM_TRY(choose_grouping(join));
    sm_claims_start(&join->claims, all, 1, threads);
    SM_TRY(sm_parallel(job, record_rows, join));
    for (unsigned thread = 1; thread < threads; thread++)
        for (uint32_t group = 0; group < join->group_count; group++) {
            join->groups[group].members += join->recorders[thread].groups[group].members;
            join->groups[group].words += join->recorders[thread].groups[group].words;
        }
    sm_pass_end(job);
    return SM_OK;
}

sm_phase sm_record_phase(sm_sparse_join *join)
{
    return (sm_phase){
        .name = "index", .lay_out = lay_out, .run = run, .state = join, .threads = SM_ALL_THREADS};
}
