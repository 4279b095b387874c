/* The terms that tell each cluster from the corpus. With every row scaled to length 1, a term's
 * score is its sum over the cluster, times the logarithm of how many times its mean there exceeds
 * its mean over all rows. So neither common words nor rare slips lead.
 * A round serves as many columns as fit, and improves on the lists of the round before. */
#include "engine/arithmetic.h"
#include "engine/output/sheet.h"

#include <assert.h>

/* Added to the logarithm, so that a cluster of all rows still has terms. */
#define EVEN_CREDIT 0.02

typedef struct term {
    double cluster_sum;
    double corpus_sum;
} term;

typedef struct terms {
    sm_sheet *sheet;
    uint32_t most_columns;
    uint32_t first_column;
    uint32_t column_count;
    term *sums;
    uint32_t *touched; /* the columns with a cluster_sum */
    uint32_t touched_count;
    sm_scan scan;
    sm_member_reader members;
    sm_member_reader members_ahead;
    sm_gather rows;
    sm_reader earlier;
    sm_writer lists;
} terms;

static uint64_t member_count(const sm_sheet *sheet)
{
    return sheet->outcome->star ? sheet->outcome->membership_count : sheet->member_count;
}

static void lay_out(sm_plan *plan, void *context)
{
    terms *state = context;
    const sm_rows *rows = &state->sheet->data->rows;
    size_t stream = sm_stream_bytes(plan);
    size_t column_bytes = sizeof(term) + sizeof(uint32_t);
    state->most_columns = (uint32_t)sm_clamp(2 * plan->room / column_bytes, 1024, rows->columns);
    state->sums = sm_take(plan, "sums", state->most_columns, sizeof(term));
    state->touched = sm_take(plan, "sums", state->most_columns + 1, sizeof(uint32_t));
    sm_take_scan(plan, 0, &state->scan, rows, stream);
    sm_take_reader(plan, 0, &state->members.reader, stream);
    sm_take_reader(plan, 0, &state->members_ahead.reader, stream);
    sm_take_reader(plan, 0, &state->earlier, stream);
    sm_take_writer(plan, 0, &state->lists, stream);
    sm_items items = {rows->count,
                      rows->longest_row,
                      rows->starts,
                      {rows->values, rows->indices},
                      {(uint32_t)sm_dtype_bytes(rows->dtype), sizeof(uint32_t)}};
    sm_take_gather(plan, &state->rows, items, member_count(state->sheet), plan->room);
}

static inline double magnitude(sm_row row, bool wide, uint32_t entry)
{
    return fabs(wide ? ((const double *)row.values)[entry] : ((const float *)row.values)[entry]);
}

static inline void add_row(terms *state, sm_row row, bool to_corpus)
{
    assert(row.indices);
    bool wide = state->sheet->data->rows.dtype == SM_FLOAT64;
    double square = 0;
    for (uint32_t entry = 0; entry < row.length; entry++)
        square += magnitude(row, wide, entry) * magnitude(row, wide, entry);
    double scale = square > 0 ? 1 / sqrt(square) : 0;
    uint32_t touched_count = state->touched_count;
    for (uint32_t entry = 0; entry < row.length; entry++) {
        uint32_t column = row.indices[entry] - state->first_column;
        double weight = magnitude(row, wide, entry) * scale;
        if (column >= state->column_count || weight == 0)
            continue;
        term *sums = &state->sums[column];
        if (to_corpus) {
            sums->corpus_sum += weight;
            continue;
        }
        state->touched[touched_count] = column;
        touched_count += sums->cluster_sum == 0;
        sums->cluster_sum += weight;
    }
    state->touched_count = touched_count;
}

static sm_status sum_corpus(sm_job *job, terms *state)
{
    const sm_rows *rows = &state->sheet->data->rows;
    memset(state->sums, 0, state->column_count * sizeof(term));
    sm_scan_start(&state->scan, (sm_range){0, rows->count});
    for (sm_batch batch = {0}; batch.first + batch.count < rows->count;) {
        SM_TRY(sm_scan_next(&state->scan, &batch));
        for (size_t index = 0; index < batch.count; index++)
            add_row(state, sm_batch_row(rows, &batch, index), true);
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

static sm_status sum_cluster(sm_job *job, terms *state, uint64_t cluster, uint64_t *size)
{
    size_t value_bytes = sm_dtype_bytes(state->sheet->data->rows.dtype);
    for (*size = 0; state->members.cluster == cluster; ++*size) {
        sm_item item;
        SM_TRY(sm_gather_next(&state->rows, &item));
        const void *indices = (const char *)item.elements + item.length * value_bytes;
        add_row(state, (sm_row){item.elements, indices, item.length}, false);
        SM_TRY(sm_members_advance(&state->members));
        SM_TRY(sm_keep_going(job, cluster + *size));
    }
    return SM_OK;
}

static sm_top_term top_term(double score, uint32_t column)
{
    float narrow = (float)score;
    uint32_t bits = 0;
    memcpy(&bits, &narrow, sizeof bits);
    return narrow > 0 ? (uint64_t)bits << 32 | ~column : 0;
}

/* Without branches, since a candidate's place cannot be predicted. */
static void offer(sm_top_term *list, sm_top_term candidate)
{
#pragma GCC unroll 8
    for (size_t place = 0; place < SM_TOP_TERMS; place++) {
        sm_top_term loser = sm_min(list[place], candidate);
        list[place] ^= candidate ^ loser;
        candidate = loser;
    }
}

/* Offers each term of the cluster to the list, and clears its sum. */
static void rank_terms(terms *state, uint64_t size, sm_top_term *list)
{
    double share = (double)size / (double)state->sheet->data->rows.count;
    /* No term can gain more than one that only this cluster has; the margin covers rounding. The
     * test pays only among many terms. */
    double most_gain = size ? 1.001 * (EVEN_CREDIT - sm_log(share)) : 0;
    for (uint32_t index = 0; index < state->touched_count; index++) {
        uint32_t column = state->touched[index];
        term sums = state->sums[column];
        state->sums[column].cluster_sum = 0;
        if (state->touched_count > 4 * SM_TOP_TERMS &&
            top_term(sums.cluster_sum * most_gain, 0) < list[SM_TOP_TERMS - 1])
            continue;
        double gain = EVEN_CREDIT + sm_log(sums.cluster_sum / (share * sums.corpus_sum));
        offer(list, top_term(sums.cluster_sum * gain, state->first_column + column));
    }
    state->touched_count = 0;
}

static sm_status run_round(sm_job *job, terms *state)
{
    sm_sheet *sheet = state->sheet;
    uint64_t clusters = sheet->outcome->cluster_count;
    sm_array earlier = sheet->digests;
    SM_TRY(sum_corpus(job, state));
    /* The lists take turns in the two halves of their file. */
    if (state->first_column > 0)
        sheet->digests.offset = earlier.offset ? 0 : sm_writer_length(&state->lists);
    sm_writer_start(&state->lists, sheet->digests);
    sm_reader_start(&state->earlier, earlier, SM_TOP_TERMS * sizeof(sm_top_term), 0, clusters);
    SM_TRY(sm_members_start(&state->members, sheet));
    SM_TRY(sm_members_start(&state->members_ahead, sheet));
    sm_gather_start(&state->rows, member_count(sheet), sm_member_rows, &state->members_ahead);
    for (uint64_t cluster = 0; cluster < clusters; cluster++) {
        sm_top_term list[SM_TOP_TERMS] = {0};
        uint64_t size = 0;
        if (state->first_column > 0)
            SM_TRY(sm_reader_copy(&state->earlier, list, 1));
        SM_TRY(sum_cluster(job, state, cluster, &size));
        rank_terms(state, size, list);
        sm_write(&state->lists, list, sizeof list);
    }
    return sm_writer_flush(&state->lists);
}

static sm_status run(sm_job *job, void *context)
{
    terms *state = context;
    uint32_t columns = state->sheet->data->rows.columns;
    SM_TRY(sm_scratch_file(job, &state->sheet->digests.file));
    do {
        state->column_count = (uint32_t)sm_min(state->most_columns, columns - state->first_column);
        SM_TRY(run_round(job, state));
        state->first_column += state->column_count;
    } while (state->first_column < columns);
    return SM_OK;
}

sm_status sm_find_terms(sm_sheet *sheet)
{
    terms state = {.sheet = sheet};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "top terms", .lay_out = lay_out, .run = run, .state = &state});
}
