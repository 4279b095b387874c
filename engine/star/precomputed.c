/* Similarities that the user brings. A matrix must be symmetric, and its upper triangle is used. A
 * list may give a pair in either order or in both, and is sorted to bring the two together,
 * unless its upper triangle has them all. Every rank reads all of it, and keeps the pairs whose
 * lower row it owns. */
#include "engine/star/metrics.h"

#include "engine/kernels/kernel.h"

#include <math.h>

/* The key is the lower row, and then the higher. */
typedef struct listed_pair {
    uint64_t key;
    double similarity;
} listed_pair;

/* A row's cells as doubles. */
typedef struct cells {
    uint32_t row;
    uint32_t count;
    const uint32_t *columns; /* NULL if dense */
    const double *values;
} cells;

typedef struct reading {
    sm_star_job *star;
    sm_histogram *histogram; /* in a survey, which makes no edges */
    double cutoff;
    sm_scan scan;
    double *values;
    sm_edge_sink sink;
    sm_sorter *sorter;
    bool has_lower;     /* a list has entries below its diagonal */
    uint64_t lopsided;  /* a hash of a list's upper triangle, less that of its lower */
    uint64_t *balances; /* for each row: a hash of its cells, less that of its column's */
    uint32_t suspect;   /* a row whose balance is off */
    double *suspect_cells;
} reading;

static bool is_list(const reading *reading)
{
    return reading->star->data->kind == SM_EDGES;
}

static void lay_out(sm_plan *plan, void *state)
{
    reading *reading = state;
    const sm_rows *rows = &reading->star->data->rows;
    sm_take_scan(plan, 0, &reading->scan, rows, sm_stream_bytes(plan));
    reading->values = sm_take(plan, "rows", sm_is_sparse(rows) ? rows->longest_row : rows->columns,
                              sizeof *reading->values);
    sm_take_edge_sink(plan, 0, &reading->sink, &reading->star->edges);
    if (is_list(reading)) {
        reading->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(listed_pair), 1},
                                         rows->entries, plan->room);
    } else if (reading->histogram) {
        void *memory = sm_take(plan, "symmetry", rows->count, sizeof(uint64_t));
        reading->balances = memory;
        reading->suspect_cells = memory; /* once the balances have served */
    }
}

static inline uint32_t column_of(const cells *cells, uint32_t index)
{
    return cells->columns ? cells->columns[index] : index;
}

static uint64_t key_of(const cells *cells, uint32_t index)
{
    uint32_t column = column_of(cells, index);
    return sm_min(cells->row, column) << 32 | sm_max(cells->row, column);
}

typedef sm_status row_visitor(reading *reading, const cells *cells);

/* The diagonal may hold anything. */
static sm_status check_cells(const sm_star_job *star, const cells *cells)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        bool placed = column < star->rows && (index == 0 || column > column_of(cells, index - 1));
        if (!placed || !(isfinite(cells->values[index]) || column == cells->row))
            return sm_fail(star->job->error, SM_BAD_INPUT, "%s: row %u, column %u: %s",
                           sm_input_name(star), cells->row, column,
                           placed ? "the similarity is missing or not finite; use 0 for none"
                                  : "the column is out of order or out of range");
    }
    return SM_OK;
}

static sm_status visit_rows(reading *reading, sm_range range, row_visitor *visit)
{
    sm_job *job = reading->star->job;
    const sm_rows *rows = reading->scan.rows;
    sm_scan_start(&reading->scan, range);
    sm_batch batch;
    do {
        SM_TRY(sm_scan_next(&reading->scan, &batch));
        for (size_t index = 0; index < batch.count; index++) {
            sm_row row = sm_batch_row(rows, &batch, index);
            job->kernel->to_doubles(row.values, rows->dtype, row.length, reading->values);
            cells cells = {(uint32_t)(batch.first + index), row.length, row.indices,
                           reading->values};
            if (reading->histogram)
                SM_TRY(check_cells(reading->star, &cells));
            SM_TRY(visit(reading, &cells));
        }
        SM_TRY(sm_progress(job, 0, batch.count));
    } while (batch.count);
    return SM_OK;
}

static inline void use_pair(reading *reading, uint32_t a, uint32_t b, double similarity)
{
    if (reading->histogram)
        reading->histogram->pairs[sm_bin_of(similarity)]++;
    else if (similarity >= reading->cutoff)
        sm_add_edge(&reading->sink, a, b, similarity);
}

static bool owns(const reading *reading, uint32_t row)
{
    const sm_job *job = reading->star->job;
    return row % (unsigned)job->ranks == (unsigned)job->rank;
}

static sm_status fail_pair(const reading *reading, uint32_t a, uint32_t b, double one, double other)
{
    const sm_star_job *star = reading->star;
    const char *name = sm_input_name(star);
    if (is_list(reading))
        return sm_fail(star->job->error, SM_BAD_INPUT,
                       "%s: the pair %u,%u has the similarities %.17g and %.17g; list it once",
                       name, a, b, one, other);
    return sm_fail(star->job->error, SM_BAD_INPUT,
                   "%s: the matrix is not symmetric: (%u, %u) is %.17g but (%u, %u) is %.17g; "
                   "average it with its transpose",
                   name, a, b, one, b, a, other);
}

static sm_status use_row(reading *reading, const cells *cells)
{
    if (!owns(reading, cells->row))
        return SM_OK;
    for (uint32_t index = cells->count; index-- > 0 && column_of(cells, index) > cells->row;)
        use_pair(reading, cells->row, column_of(cells, index), cells->values[index]);
    return SM_OK;
}

/* A cell and its mirror image have the same hash. */
static uint64_t hash_of(const cells *cells, uint32_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, &cells->values[index], sizeof bits);
    return sm_random(bits, key_of(cells, index));
}

static sm_status weigh_halves(reading *reading, const cells *cells)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        uint64_t hash = column == cells->row ? 0 : hash_of(cells, index);
        reading->lopsided += column > cells->row ? hash : -hash;
    }
    return SM_OK;
}

static sm_status list_row(reading *reading, const cells *cells)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        listed_pair pair = {key_of(cells, index), cells->values[index]};
        if (column_of(cells, index) != cells->row)
            SM_TRY(sm_sorter_add(reading->sorter, &pair, 1));
    }
    return SM_OK;
}

static sm_status use_listed_row(reading *reading, const cells *cells)
{
    reading->has_lower |= cells->count > 0 && column_of(cells, 0) < cells->row;
    return use_row(reading, cells);
}

static sm_status read_list(reading *reading)
{
    const sm_range all = {0, reading->star->rows};
    const uint64_t edges_before = reading->star->edges.count;
    SM_TRY(visit_rows(reading, all, use_listed_row));
    if (reading->has_lower)
        SM_TRY(visit_rows(reading, all, weigh_halves));
    if (reading->lopsided == 0)
        return SM_OK;
    /* The upper triangle was not enough, so begin again. */
    SM_TRY(sm_flush_edges(&reading->sink));
    reading->star->edges.count = edges_before;
    if (reading->histogram)
        memset(reading->histogram->pairs, 0, sizeof reading->histogram->pairs);
    sm_star_start_sort(reading->star, reading->sorter);
    SM_TRY(visit_rows(reading, all, list_row));
    for (listed_pair last = {0};;) {
        const void *record = NULL;
        SM_TRY(sm_sorter_next(reading->sorter, &record));
        if (!record)
            return SM_OK;
        listed_pair pair = *(const listed_pair *)record;
        uint32_t a = (uint32_t)(pair.key >> 32);
        if (pair.key == last.key && pair.similarity != last.similarity)
            return fail_pair(reading, a, (uint32_t)pair.key, last.similarity, pair.similarity);
        if (pair.key != last.key && owns(reading, a))
            use_pair(reading, a, (uint32_t)pair.key, pair.similarity);
        last = pair;
    }
}

static sm_status balance_row(reading *reading, const cells *cells)
{
    uint64_t sum = 0;
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        uint64_t hash = cells->values[index] == 0 ? 0 : hash_of(cells, index);
        sum += hash;
        reading->balances[column] -= hash;
    }
    reading->balances[cells->row] += sum;
    return use_row(reading, cells);
}

static sm_status keep_suspect(reading *reading, const cells *cells)
{
    for (uint32_t column = 0; column < reading->star->rows; column++)
        reading->suspect_cells[column] = 0;
    for (uint32_t index = 0; index < cells->count; index++)
        reading->suspect_cells[column_of(cells, index)] = cells->values[index];
    return SM_OK;
}

static sm_status compare_with_suspect(reading *reading, const cells *cells)
{
    double mirrored = 0;
    for (uint32_t index = 0; index < cells->count; index++)
        if (column_of(cells, index) == reading->suspect)
            mirrored = cells->values[index];
    double value = reading->suspect_cells[cells->row];
    if (cells->row == reading->suspect || value == mirrored)
        return SM_OK;
    return fail_pair(reading, reading->suspect, cells->row, value, mirrored);
}

static sm_status survey_matrix(reading *reading)
{
    const sm_range all = {0, reading->star->rows};
    memset(reading->balances, 0, all.end * sizeof *reading->balances);
    SM_TRY(visit_rows(reading, all, balance_row));
    while (reading->suspect < all.end && reading->balances[reading->suspect] == 0)
        reading->suspect++;
    if (reading->suspect == all.end)
        return SM_OK;
    SM_TRY(visit_rows(reading, (sm_range){reading->suspect, reading->suspect + 1}, keep_suspect));
    return visit_rows(reading, all, compare_with_suspect);
}

static sm_status run(sm_job *job, void *state)
{
    (void)job;
    reading *reading = state;
    if (is_list(reading))
        SM_TRY(read_list(reading));
    else if (reading->histogram)
        SM_TRY(survey_matrix(reading));
    else
        SM_TRY(visit_rows(reading, (sm_range){0, reading->star->rows}, use_row));
    return sm_flush_edges(&reading->sink);
}

static sm_status read_similarities(const char *name, reading reading)
{
    sm_phase phase = {.name = name, .lay_out = lay_out, .run = run, .state = &reading};
    return sm_star_step(reading.star, phase, reading.star->rows);
}

sm_status sm_survey_precomputed(sm_star_job *star, sm_histogram *histogram)
{
    return read_similarities("survey", (reading){.star = star, .histogram = histogram});
}

sm_status sm_search_precomputed(sm_star_job *star, double cutoff)
{
    return read_similarities("similarities", (reading){.star = star, .cutoff = cutoff});
}
