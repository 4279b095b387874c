#include "engine/text/vectors.h"

#include "engine/conveyor.h"
#include "engine/import/weighting.h"

enum {
    USUAL_ENTRIES = 16384 /* in a load */
};

/* A term of one epoch. The sorter brings those of an epoch together. */
typedef struct named_term {
    uint64_t name;
    double idf;
    uint64_t column;
} named_term;

typedef struct column {
    double idf;
    uint32_t number;
} column;

typedef struct entry {
    double idf;
    uint32_t count;
} entry;

/* Whole rows. At first an entry's key holds its column above its index in `entries`. */
typedef struct tray {
    uint32_t *ends;
    size_t rows;
    uint64_t *keys;
    entry *entries;
    uint32_t *columns;
    float *weights;
    uint64_t *spare;
} tray;

typedef struct vectors {
    sm_importer *importer;
    const sm_counts *counts;
    const sm_verdicts *verdicts;

    sm_reader verdict_reader;
    sm_reader name_reader;
    sm_sorter *sorter;
    const sm_file *runs[2];
    const named_term *next_term;
    uint64_t epoch;
    column *columns; /* of the epoch's terms */

    sm_reader words;
    uint64_t rows_read;
    size_t usual; /* a load ends with the row that reaches this many entries, or rows */
    tray *trays;
    sm_sparse_builder builder;
} vectors;

static void lay_out(sm_plan *plan, void *state)
{
    vectors *all = state;
    size_t bytes = sm_min(sm_stream_bytes(plan),
                          sm_round_up(all->counts->word_count * sizeof(entry) + 1, SM_BLOCK_BYTES));
    unsigned reading = plan->threads - 1;
    sm_take_reader(plan, reading, &all->verdict_reader, bytes);
    sm_take_reader(plan, reading, &all->name_reader, bytes);
    sm_take_reader(plan, reading, &all->words, bytes);
    all->sorter = sm_take_sorter(plan, reading, (sm_sorter_shape){sizeof(named_term), 1},
                                 all->verdicts->name_count, plan->room / 2);
    all->columns = sm_take(plan, "terms", all->counts->largest_epoch, sizeof(column));
    all->usual = sm_min(bytes / sizeof(entry), USUAL_ENTRIES);
    uint64_t entries = all->usual + all->counts->longest;
    all->trays = sm_take(plan, "rows", sm_trays(plan->threads), sizeof(tray));
    for (unsigned index = 0; index < sm_trays(plan->threads); index++) {
        tray *each = SM_SLOT(all->trays, index);
        each->ends = sm_take(plan, "rows", all->usual, sizeof *each->ends);
        each->keys = sm_take(plan, "rows", entries, sizeof *each->keys);
        each->entries = sm_take(plan, "rows", entries, sizeof *each->entries);
        each->columns = sm_take(plan, "rows", entries, sizeof *each->columns);
        each->weights = sm_take(plan, "rows", entries, sizeof *each->weights);
        each->spare = sm_take(plan, "rows", all->counts->longest, sizeof *each->spare);
    }
    sm_take_sparse_builder(plan, &all->builder);
}

static sm_status sort_by_epoch(vectors *all)
{
    const sm_verdicts *verdicts = all->verdicts;
    sm_sorter_start(all->sorter, all->runs[0], all->runs[1]);
    sm_reader_start(&all->verdict_reader, verdicts->terms, sizeof(sm_verdict), 0,
                    verdicts->term_count);
    sm_reader_start(&all->name_reader, verdicts->names, sizeof(uint64_t), 0, verdicts->name_count);
    for (uint64_t term = 0; term < verdicts->term_count; term++) {
        const sm_verdict *verdict = NULL;
        SM_TRY(sm_reader_next(&all->verdict_reader, (const void **)&verdict));
        for (uint32_t index = 0; index < verdict->names; index++) {
            const uint64_t *name = NULL;
            SM_TRY(sm_reader_next(&all->name_reader, (const void **)&name));
            SM_TRY(
                sm_sorter_add(all->sorter, &(named_term){*name, verdict->idf, verdict->column}, 1));
        }
    }
    return sm_sorter_next(all->sorter, (const void **)&all->next_term);
}

static sm_status begin_epoch(vectors *all, uint64_t epoch)
{
    all->epoch = epoch;
    while (all->next_term && all->next_term->name >> SM_TERM_BITS == epoch) {
        all->columns[all->next_term->name % (1U << SM_TERM_BITS)] =
            (column){all->next_term->idf, (uint32_t)all->next_term->column};
        SM_TRY(sm_sorter_next(all->sorter, (const void **)&all->next_term));
    }
    return SM_OK;
}

static sm_status read_entries(vectors *all, size_t left, tray *rows, uint32_t *end)
{
    uint32_t index = *end;
    for (size_t count = 0; left > 0; left -= count) {
        const uint32_t *words = NULL;
        SM_TRY(sm_reader_take(&all->words, left, (const void **)&words, &count));
        for (const uint32_t *word = words; word < words + count; word++) {
            column found = all->columns[*word >> SM_COUNT_BITS];
            rows->keys[index] = (uint64_t)found.number << 32 | index;
            rows->entries[index] = (entry){found.idf, *word % (1U << SM_COUNT_BITS)};
            index += found.number != SM_DROPPED;
        }
    }
    *end = index;
    return SM_OK;
}

static sm_status read_row(vectors *all, tray *rows, uint32_t *end)
{
    for (bool goes_on = true; goes_on;) {
        const uint32_t *first_word = NULL;
        SM_TRY(sm_reader_next(&all->words, (const void **)&first_word));
        goes_on = *first_word % 2;
        SM_TRY(read_entries(all, *first_word / 2, rows, end));
        if (goes_on)
            SM_TRY(begin_epoch(all, all->epoch + 1));
    }
    return SM_OK;
}

static sm_status read_rows(void *state, sm_load *load)
{
    vectors *all = state;
    tray *rows = &all->trays[load->tray];
    if (all->rows_read == 0) {
        SM_TRY(sort_by_epoch(all));
        SM_TRY(begin_epoch(all, 0));
    }
    size_t most = sm_min(all->usual, all->counts->documents - all->rows_read);
    uint32_t end = 0;
    for (rows->rows = 0; rows->rows < most && end < all->usual; rows->rows++) {
        SM_TRY(read_row(all, rows, &end));
        rows->ends[rows->rows] = end;
    }
    all->rows_read += rows->rows;
    load->last = all->rows_read == all->counts->documents;
    return SM_OK;
}

/* Writes the weights of the entries [first, end) from `out` on, and gives where they end. */
static uint32_t weigh_row(sm_weighting weighting, const tray *rows, uint32_t first, uint32_t end,
                          uint32_t out)
{
    uint64_t total = 0;
    for (uint32_t index = first; index < end && weighting == SM_TF; index++)
        total += rows->entries[index].count;
    sm_radix_sort((sm_sorter_shape){sizeof(uint64_t), 1}, rows->keys + first, rows->spare,
                  end - first);
    uint64_t count = 0;
    for (uint32_t index = first; index < end; index++) {
        uint64_t key = rows->keys[index];
        const entry *found = &rows->entries[(uint32_t)key];
        count += found->count;
        if (index + 1 < end && rows->keys[index + 1] >> 32 == key >> 32)
            continue;
        float weight = (float)sm_weight(weighting, (double)count, (double)total, found->idf);
        rows->columns[out] = (uint32_t)(key >> 32);
        rows->weights[out] = weight;
        out += weight != 0;
        count = 0;
    }
    return out;
}

static sm_status weigh_rows(void *state, sm_load *load)
{
    const vectors *all = state;
    const tray *rows = &all->trays[load->tray];
    uint32_t first = 0;
    uint32_t out = 0;
    for (size_t row = 0; row < rows->rows; row++) {
        out = weigh_row(all->importer->imported->weighting, rows, first, rows->ends[row], out);
        first = rows->ends[row];
        rows->ends[row] = out;
    }
    return SM_OK;
}

static sm_status write_rows(void *state, sm_load *load)
{
    vectors *all = state;
    const tray *rows = &all->trays[load->tray];
    uint32_t first = 0;
    for (size_t row = 0; row < rows->rows; first = rows->ends[row++]) {
        sm_add_entries(&all->builder, rows->columns + first, rows->weights + first,
                       rows->ends[row] - first);
        sm_end_row(&all->builder);
    }
    return sm_progress(all->importer->job, 0, 0);
}

static sm_status run(sm_job *job, void *state)
{
    vectors *all = state;
    const sm_station stations[] = {
        {read_rows, sm_threads(job) - 1}, {weigh_rows, SM_ANY_THREAD}, {write_rows, 0}};
    sm_reader_start(&all->words, all->counts->words, sizeof(uint32_t), 0, all->counts->word_count);
    SM_TRY(sm_start_sparse(job, &all->builder, SM_FLOAT32));
    SM_TRY(sm_convey(job, stations, sizeof stations / sizeof *stations, all));
    return sm_finish_sparse(&all->builder, all->verdicts->columns,
                            &all->importer->imported->data.rows);
}

sm_status sm_make_vectors(sm_importer *importer, const sm_counts *counts,
                          const sm_verdicts *verdicts)
{
    sm_job *job = importer->job;
    vectors all = {.importer = importer, .counts = counts, .verdicts = verdicts};
    sm_phase phase = {.name = "weigh terms",
                      .lay_out = lay_out,
                      .run = run,
                      .state = &all,
                      .threads = sm_conveyor_threads(job)};
    if (job->settings.dry_run) {
        sm_phase_describe(job, &phase, NULL, 0);
        return SM_OK;
    }
    /* Epochs grow with the workspace, though their columns never take half of it. */
    size_t floor = sm_phase_floor(job, &phase);
    if (job->used + floor > job->capacity)
        return sm_refuse(job->error, job->used + 2 * floor);
    SM_TRY(sm_scratch_file(job, &all.runs[0]));
    SM_TRY(sm_scratch_file(job, &all.runs[1]));
    SM_TRY(sm_phase_run(job, &phase));
    SM_TRY(sm_close_file(job, all.runs[0]));
    return sm_close_file(job, all.runs[1]);
}
