#include "engine/kmeans/ledger.h"

#include "engine/kmeans/owners.h"

typedef struct sm_ledger_page {
    sm_window window;
    unsigned char *records;
} sm_ledger_page;

void sm_take_ledger(sm_plan *plan, sm_ledger *ledger, const sm_sweep *sweep, size_t record_bytes,
                    uint64_t resident_rows)
{
    /* Twice an equal share leaves room for balancing. */
    uint64_t rows = sweep->source->data->rows.count;
    uint64_t share = sm_min(rows, 2 * rows / (uint64_t)plan->job->ranks + 1);
    *ledger = (sm_ledger){
        .sweep = sweep, .record_bytes = record_bytes, .resident.end = sm_min(resident_rows, share)};
    ledger->memory = sm_take(plan, "row state", ledger->resident.end, record_bytes);
    ledger->pages = sm_take(plan, "threads", plan->threads, sizeof *ledger->pages);
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        sm_ledger_page *page = SM_SLOT(ledger->pages, thread);
        sm_take_window(plan, thread, &page->window, sweep->most_rows * record_bytes);
        page->records = sm_take(plan, "row state", sweep->most_rows, record_bytes);
    }
    if (plan->described)
        plan->job->usage.scratch_bytes += (share - ledger->resident.end) * record_bytes;
}

/* The resident rows lie around the middle of this rank's own. */
sm_status sm_ledger_open(sm_ledger *ledger)
{
    const sm_source *source = ledger->sweep->source;
    uint64_t rows = source->data->rows.count;
    uint64_t resident = ledger->resident.end - ledger->resident.first;
    uint64_t first = 0;
    uint64_t owned = sm_owned_rows(&source->partition, source->job->rank, &first);
    if (resident > owned)
        first = sm_min(first - sm_min(first, (resident - owned) / 2), rows - resident);
    ledger->resident = (sm_range){first, first + resident};
    return resident < rows ? sm_scratch_file(source->job, &ledger->file) : SM_OK;
}

sm_status sm_ledger_close(sm_ledger *ledger)
{
    return ledger->file ? sm_close_file(ledger->sweep->source->job, ledger->file) : SM_OK;
}

static bool is_resident(const sm_ledger *ledger, sm_range rows)
{
    return rows.first >= ledger->resident.first && rows.end <= ledger->resident.end;
}

static unsigned char *resident_record(const sm_ledger *ledger, uint64_t row)
{
    return ledger->memory + (row - ledger->resident.first) * ledger->record_bytes;
}

/* Copies between a thread's page and the places before, in and after the resident rows. */
static sm_status transfer(const sm_ledger *ledger, unsigned thread, sm_range rows, bool saving)
{
    sm_ledger_page *page = &ledger->pages[thread];
    const sm_range resident = ledger->resident;
    const uint64_t edges[] = {0, resident.first, resident.end, UINT64_MAX};
    for (int place = 0; place < 3; place++) {
        uint64_t first = sm_max(rows.first, edges[place]);
        uint64_t end = sm_min(rows.end, edges[place + 1]);
        if (first >= end)
            continue;
        unsigned char *records = page->records + (first - rows.first) * ledger->record_bytes;
        size_t bytes = (end - first) * ledger->record_bytes;
        uint64_t at =
            (first - (place == 2 ? resident.end - resident.first : 0)) * ledger->record_bytes;
        sm_array array = {ledger->file, 0};
        if (place == 1 && saving)
            memcpy(resident_record(ledger, first), records, bytes);
        else if (place == 1)
            memcpy(records, resident_record(ledger, first), bytes);
        else if (saving)
            SM_TRY(sm_channel_write(page->window.channel, array, at, records, bytes));
        else
            SM_TRY(sm_window_copy(&page->window, array, at, records, bytes));
    }
    return SM_OK;
}

sm_status sm_ledger_lend(const sm_ledger *ledger, unsigned thread, sm_range rows, bool blank,
                         void *records)
{
    bool resident = is_resident(ledger, rows);
    void *lent = resident ? resident_record(ledger, rows.first) : ledger->pages[thread].records;
    memcpy(records, &lent, sizeof lent);
    return resident || blank ? SM_OK : transfer(ledger, thread, rows, false);
}

sm_status sm_ledger_save(const sm_ledger *ledger, unsigned thread, sm_range rows)
{
    return is_resident(ledger, rows) ? SM_OK : transfer(ledger, thread, rows, true);
}

static sm_status move_rows(const sm_ledger *ledger, sm_range rows, int from, int to)
{
    sm_job *job = ledger->sweep->source->job;
    if (from == to || (job->rank != from && job->rank != to))
        return SM_OK;
    /* Ranks may have different budgets, and so different pages. */
    size_t most = ledger->sweep->most_rows;
    size_t theirs = 0;
    int other = job->rank == from ? to : from;
    sm_exchange(job, &most, sizeof most, other, &theirs, sizeof theirs, other);
    most = sm_min(most, theirs);
    for (uint64_t first = rows.first; first < rows.end; first += most) {
        sm_range page = {first, sm_min(first + most, rows.end)};
        size_t bytes = (page.end - first) * ledger->record_bytes;
        void *records = NULL;
        SM_TRY(sm_ledger_lend(ledger, 0, page, job->rank == to, &records));
        if (job->rank == from) {
            sm_exchange(job, records, bytes, to, NULL, 0, SM_NO_RANK);
            continue;
        }
        sm_exchange(job, NULL, 0, SM_NO_RANK, records, bytes, from);
        SM_TRY(sm_ledger_save(ledger, 0, page));
    }
    return SM_OK;
}

/* All ranks go through the rows in one order, so no two wait for each other. */
sm_status sm_ledger_move(const sm_ledger *ledger, const sm_partition *next)
{
    const sm_source *source = ledger->sweep->source;
    sm_segment before = {0};
    sm_segment after = {0};
    for (uint64_t row = 0; row < source->data->rows.count;) {
        if (before.rows.end == row)
            sm_next_segment(&source->partition, &before);
        if (after.rows.end == row)
            sm_next_segment(next, &after);
        sm_range rows = {row, sm_min(before.rows.end, after.rows.end)};
        SM_TRY(move_rows(ledger, rows, before.rank, after.rank));
        row = rows.end;
    }
    return SM_OK;
}
