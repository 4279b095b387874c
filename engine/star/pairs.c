/* The graph itself as a file. Rank 0 gathers the edges between vertices, and writes those between
 * their rows in order. */
#include "engine/star/copies.h"
#include "engine/star/neighbors.h"
#include "engine/star/saving.h"
#include "io/format/csv_writer.h"

/* The key is the lower row, and then the higher. */
typedef struct row_pair {
    uint64_t key;
    double similarity;
} row_pair;

typedef struct pair_lister {
    sm_star_job *star;
    const sm_file *file;
    bool matrix_market;
    uint64_t count;
    sm_chains chains;
    sm_sorter *sorter;
    sm_reader reader;
    sm_writer writer;
} pair_lister;

static void lay_out(sm_plan *plan, void *state)
{
    pair_lister *lister = state;
    sm_take_chains(plan, &lister->chains, lister->star);
    sm_take_reader(plan, 0, &lister->reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &lister->writer, sm_stream_bytes(plan));
    uint64_t rows = lister->star->rows;
    lister->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(row_pair), 1},
                                    sm_min(rows * rows / 2, UINT32_MAX), plan->room);
}

/* Pairs a row with `other` and the rest of its chain. */
static sm_status pair_with_chain(pair_lister *lister, uint32_t row, uint32_t other,
                                 double similarity)
{
    for (; other != SM_NO_VERTEX; other = lister->chains.next[other], lister->count++) {
        row_pair pair = {sm_min(row, other) << 32 | sm_max(row, other), similarity};
        SM_TRY(sm_sorter_add(lister->sorter, &pair, 1));
    }
    return SM_OK;
}

static sm_status pair_copies(sm_job *job, pair_lister *lister)
{
    for (uint32_t row = 0; row < lister->star->rows; row++) {
        if (lister->chains.next[row] == SM_NO_VERTEX)
            continue;
        SM_TRY(pair_with_chain(lister, row, lister->chains.next[row], 1));
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

static sm_status pair_neighbors(sm_job *job, pair_lister *lister, uint64_t edges)
{
    const sm_chains *chains = &lister->chains;
    sm_reader_start(&lister->reader, sm_star_array(lister->star, SM_PAIRS), sizeof(sm_edge), 0,
                    edges);
    size_t count = 0;
    do {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&lister->reader, SIZE_MAX, &records, &count));
        for (size_t index = 0; index < count; index++) {
            const sm_edge *edge = (const sm_edge *)records + index;
            for (uint32_t row = chains->first[edge->a]; row != SM_NO_VERTEX;
                 row = chains->next[row])
                SM_TRY(pair_with_chain(lister, row, chains->first[edge->b], edge->similarity));
        }
        SM_TRY(sm_progress(job, 0, count));
    } while (count);
    return SM_OK;
}

static void write_header(pair_lister *lister)
{
    sm_writer *writer = &lister->writer;
    if (!lister->matrix_market) {
        sm_csv_literal(writer, "a,b,similarity\n");
        return;
    }
    sm_csv_literal(writer, "%%MatrixMarket matrix coordinate real symmetric\n");
    sm_csv_integer(writer, (int64_t)lister->star->rows, ' ');
    sm_csv_integer(writer, (int64_t)lister->star->rows, ' ');
    sm_csv_integer(writer, (int64_t)lister->count, '\n');
}

/* Matrix Market counts from 1, and holds the lower triangle. */
static void write_pair(pair_lister *lister, const row_pair *pair)
{
    int64_t a = (int64_t)(pair->key >> 32);
    int64_t b = (int64_t)(pair->key & UINT32_MAX);
    char gap = lister->matrix_market ? ' ' : ',';
    sm_csv_integer(&lister->writer, lister->matrix_market ? b + 1 : a, gap);
    sm_csv_integer(&lister->writer, lister->matrix_market ? a + 1 : b, gap);
    sm_csv_real(&lister->writer, pair->similarity, '\n');
}

static sm_status write_pairs(sm_job *job, pair_lister *lister)
{
    sm_writer_start(&lister->writer, (sm_array){lister->file, 0});
    write_header(lister);
    size_t count = 0;
    do {
        const void *pairs = NULL;
        SM_TRY(sm_sorter_take(lister->sorter, &pairs, &count));
        for (size_t index = 0; index < count; index++)
            write_pair(lister, (const row_pair *)pairs + index);
        SM_TRY(sm_progress(job, 0, 0));
    } while (count);
    return sm_writer_flush(&lister->writer);
}

static sm_status run(sm_job *job, void *state)
{
    pair_lister *lister = state;
    const sm_star_job *star = lister->star;
    uint64_t edges = star->edges.count;
    SM_TRY(sm_collect_records(job, sm_star_array(star, SM_PAIRS), sizeof(sm_edge), &edges,
                              &lister->reader, &lister->writer));
    if (job->rank == 0) {
        SM_TRY(sm_load_chains(star, &lister->reader, &lister->chains));
        sm_star_start_sort(star, lister->sorter);
        SM_TRY(pair_copies(job, lister));
        SM_TRY(pair_neighbors(job, lister, edges));
        SM_TRY(write_pairs(job, lister));
    }
    sm_broadcast(job, &lister->count, sizeof lister->count, 0);
    return SM_OK;
}

static sm_status steps(sm_star_job *star, void *lister)
{
    sm_histogram histogram;
    SM_TRY(sm_survey(star, &histogram));
    SM_TRY(sm_find_neighbors(star, &histogram, star->options->thresholds[0], star->copy_pairs));
    SM_TRY(sm_offer_graph(star, false));
    uint64_t edges = star->mode == SM_WORK ? sm_agree(star->job, star->edges.count, SM_SUM) : 0;
    sm_phase phase = {.name = "pairs", .lay_out = lay_out, .run = run, .state = lister};
    return sm_star_step(star, phase, edges);
}

sm_status sm_pairs(sm_job *job, const sm_data *data, const sm_star_options *options,
                   const sm_file *file, bool matrix_market, uint64_t *pairs)
{
    if (options->threshold_count != 1)
        return sm_fail(job->error, SM_WRONG_CALL, "the pairs need exactly one threshold");
    sm_star_job star = {.job = job, .data = data, .options = options};
    pair_lister lister = {.star = &star, .file = file, .matrix_market = matrix_market};
    SM_TRY(sm_star_walk(&star, steps, &lister));
    *pairs = lister.count;
    return SM_OK;
}
