/* Similarities that the user brings. A matrix must be symmetric, and its upper triangle is used. A
 * list may give a pair in either order or in both, and is sorted to bring the two together,
 * unless its upper triangle has them all. Every rank reads all of it, and keeps the pairs whose
 * lower row it owns. */
#include "engine/star/metrics.h"

#include "engine/kernels/kernel.h"

#include <math.h>
#include <stdalign.h>

enum {
    FEW_BYTES = 1024 * 1024 /* too few to start threads for */
};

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
    struct worker *workers;
    sm_sorter *sorter;
    uint32_t suspect; /* a row whose balance is off */
    double *suspect_cells;
} reading;

typedef struct worker {
    alignas(SM_CACHE_LINE) reading *reading;
    unsigned thread;
    sm_scan scan;
    double *values;
    sm_edge_sink sink;
    int64_t *pairs;     /* its share of the histogram */
    bool has_lower;     /* a list has entries below its diagonal */
    uint64_t lopsided;  /* a hash of a list's upper triangle, less that of its lower */
    uint64_t *balances; /* for each row: a hash of its cells, less that of its column's */
} worker;

static bool is_list(const reading *reading)
{
    return reading->star->data->kind == SM_EDGES;
}

static void lay_out(sm_plan *plan, void *state)
{
    reading *reading = state;
    const sm_rows *rows = &reading->star->data->rows;
    reading->workers = sm_take(plan, "rows", plan->threads, sizeof(worker));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        worker *own = SM_SLOT(reading->workers, thread);
        *own = (worker){reading, .thread = thread};
        sm_take_scan(plan, thread, &own->scan, rows, sm_stream_bytes(plan));
        own->values = sm_take(plan, "rows", sm_is_sparse(rows) ? rows->longest_row : rows->columns,
                              sizeof *own->values);
        sm_take_edge_sink(plan, thread, &own->sink, &reading->star->edges);
        if (reading->histogram)
            own->pairs = sm_take(plan, "histogram", SM_BINS, sizeof *own->pairs);
        if (reading->histogram && !is_list(reading))
            own->balances = sm_take(plan, "symmetry", rows->count, sizeof *own->balances);
    }
    if (is_list(reading))
        reading->sorter = sm_take_sorter(plan, 0, (sm_sorter_shape){sizeof(listed_pair), 1},
                                         rows->entries, plan->room);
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

/* The diagonal may hold anything. */
static sm_status check_cells(const sm_star_job *star, const cells *cells, sm_error *error)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        bool placed = column < star->rows && (index == 0 || column > column_of(cells, index - 1));
        if (!placed || !(isfinite(cells->values[index]) || column == cells->row))
            return sm_fail(error, SM_BAD_INPUT, "%s: row %u, column %u: %s",
                           sm_data_name(star->data), cells->row, column,
                           placed ? "the similarity is missing or not finite; use 0 for none"
                                  : "the column is out of order or out of range");
    }
    return SM_OK;
}

typedef sm_status row_visitor(worker *own, const cells *cells);

/* A survey checks each row first, and puts a fault in `error`. */
static sm_status visit_rows(worker *own, sm_range range, row_visitor *visit, sm_error *error)
{
    const sm_star_job *star = own->reading->star;
    const sm_rows *rows = own->scan.rows;
    sm_scan_start(&own->scan, range);
    sm_batch batch;
    do {
        SM_TRY(sm_scan_next(&own->scan, &batch));
        for (size_t index = 0; index < batch.count; index++) {
            sm_row row = sm_batch_row(rows, &batch, index);
            star->job->kernel->to_doubles(row.values, rows->dtype, row.length, own->values);
            cells cells = {(uint32_t)(batch.first + index), row.length, row.indices, own->values};
            if (own->pairs)
                SM_TRY(check_cells(star, &cells, error));
            SM_TRY(visit(own, &cells));
        }
        SM_TRY(sm_progress(star->job, own->thread, batch.count));
    } while (batch.count);
    return SM_OK;
}

static sm_status visit_in_order(reading *reading, row_visitor *visit)
{
    const sm_star_job *star = reading->star;
    return visit_rows(reading->workers, (sm_range){0, star->rows}, visit, star->job->error);
}

typedef struct visiting {
    reading *reading;
    row_visitor *visit;
    sm_claims claims;
    _Atomic bool faulty;
} visiting;

static sm_status visit_stretches(void *state, unsigned thread)
{
    visiting *work = state;
    sm_error ignored = {.status = SM_OK};
    for (sm_range stretch; !work->faulty && sm_claim(&work->claims, &stretch);)
        if (visit_rows(&work->reading->workers[thread], stretch, work->visit, &ignored) != SM_OK)
            work->faulty = true;
    return SM_OK;
}

/* After a fault it goes through the rows again, so that the message names the first. */
static sm_status visit_on_threads(reading *reading, row_visitor *visit)
{
    sm_job *job = reading->star->job;
    visiting work = {reading, .visit = visit};
    sm_claims_start(&work.claims, (sm_range){0, reading->star->rows},
                    reading->workers->scan.most_rows, sm_threads(job));
    SM_TRY(sm_parallel(job, visit_stretches, &work));
    return work.faulty ? visit_in_order(reading, visit) : SM_OK;
}

static inline void use_pair(worker *own, uint32_t a, uint32_t b, double similarity)
{
    if (own->pairs)
        own->pairs[sm_bin_of(similarity)]++;
    else if (similarity >= own->reading->cutoff)
        sm_add_edge(&own->sink, a, b, similarity);
}

static void forget_pairs(reading *reading)
{
    for (unsigned thread = 0; reading->histogram && thread < sm_threads(reading->star->job);
         thread++)
        memset(reading->workers[thread].pairs, 0, sizeof reading->histogram->pairs);
}

static sm_status flush_edges(reading *reading)
{
    for (unsigned thread = 0; thread < sm_threads(reading->star->job); thread++)
        SM_TRY(sm_flush_edges(&reading->workers[thread].sink));
    return SM_OK;
}

static bool owns(const reading *reading, uint32_t row)
{
    const sm_job *job = reading->star->job;
    return row % (unsigned)job->ranks == (unsigned)job->rank;
}

static sm_status fail_pair(const reading *reading, uint32_t a, uint32_t b, double one, double other)
{
    const sm_star_job *star = reading->star;
    const char *name = sm_data_name(star->data);
    if (is_list(reading))
        return sm_fail(star->job->error, SM_BAD_INPUT,
                       "%s: the pair %u,%u has the similarities %.17g and %.17g; list it once",
                       name, a, b, one, other);
    return sm_fail(star->job->error, SM_BAD_INPUT,
                   "%s: the matrix is not symmetric: (%u, %u) is %.17g but (%u, %u) is %.17g; "
                   "average it with its transpose",
                   name, a, b, one, b, a, other);
}

static sm_status use_row(worker *own, const cells *cells)
{
    if (!owns(own->reading, cells->row))
        return SM_OK;
    for (uint32_t index = cells->count; index-- > 0 && column_of(cells, index) > cells->row;)
        use_pair(own, cells->row, column_of(cells, index), cells->values[index]);
    return SM_OK;
}

/* A cell and its mirror image have the same hash. */
static uint64_t hash_of(const cells *cells, uint32_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, &cells->values[index], sizeof bits);
    return sm_random(bits, key_of(cells, index));
}

static sm_status weigh_halves(worker *own, const cells *cells)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        uint64_t hash = column == cells->row ? 0 : hash_of(cells, index);
        own->lopsided += column > cells->row ? hash : -hash;
    }
    return SM_OK;
}

static sm_status list_row(worker *own, const cells *cells)
{
    for (uint32_t index = 0; index < cells->count; index++) {
        listed_pair pair = {key_of(cells, index), cells->values[index]};
        if (column_of(cells, index) != cells->row)
            SM_TRY(sm_sorter_add(own->reading->sorter, &pair, 1));
    }
    return SM_OK;
}

static sm_status use_listed_row(worker *own, const cells *cells)
{
    own->has_lower |= cells->count > 0 && column_of(cells, 0) < cells->row;
    return use_row(own, cells);
}

static sm_status sort_list(reading *reading)
{
    sm_star_start_sort(reading->star, reading->sorter);
    SM_TRY(visit_in_order(reading, list_row));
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
            use_pair(reading->workers, a, (uint32_t)pair.key, pair.similarity);
        last = pair;
    }
}

static sm_status read_list(reading *reading)
{
    const unsigned threads = sm_threads(reading->star->job);
    const uint64_t edges_before = reading->star->edges.count;
    bool has_lower = false;
    uint64_t lopsided = 0;
    SM_TRY(visit_on_threads(reading, use_listed_row));
    for (unsigned thread = 0; thread < threads; thread++)
        has_lower |= reading->workers[thread].has_lower;
    if (has_lower)
        SM_TRY(visit_on_threads(reading, weigh_halves));
    for (unsigned thread = 0; thread < threads; thread++)
        lopsided += reading->workers[thread].lopsided;
    if (lopsided == 0)
        return SM_OK;
    /* The upper triangle was not enough, so begin again. */
    SM_TRY(flush_edges(reading));
    reading->star->edges.count = edges_before;
    forget_pairs(reading);
    return sort_list(reading);
}

static sm_status balance_row(worker *own, const cells *cells)
{
    uint64_t sum = 0;
    for (uint32_t index = 0; index < cells->count; index++) {
        uint32_t column = column_of(cells, index);
        uint64_t hash = cells->values[index] == 0 ? 0 : hash_of(cells, index);
        sum += hash;
        own->balances[column] -= hash;
    }
    own->balances[cells->row] += sum;
    return use_row(own, cells);
}

static sm_status keep_suspect(worker *own, const cells *cells)
{
    const reading *reading = own->reading;
    for (uint32_t column = 0; column < reading->star->rows; column++)
        reading->suspect_cells[column] = 0;
    for (uint32_t index = 0; index < cells->count; index++)
        reading->suspect_cells[column_of(cells, index)] = cells->values[index];
    return SM_OK;
}

static sm_status compare_with_suspect(worker *own, const cells *cells)
{
    const reading *reading = own->reading;
    double mirrored = 0;
    for (uint32_t index = 0; index < cells->count; index++)
        if (column_of(cells, index) == reading->suspect)
            mirrored = cells->values[index];
    double value = reading->suspect_cells[cells->row];
    if (cells->row == reading->suspect || value == mirrored)
        return SM_OK;
    return fail_pair(reading, reading->suspect, cells->row, value, mirrored);
}

/* The first row whose balance is off, or else the count of rows. */
static uint32_t find_suspect(const reading *reading)
{
    const unsigned threads = sm_threads(reading->star->job);
    uint32_t row = 0;
    for (; row < reading->star->rows; row++) {
        uint64_t balance = 0;
        for (unsigned thread = 0; thread < threads; thread++)
            balance += reading->workers[thread].balances[row];
        if (balance != 0)
            break;
    }
    return row;
}

static sm_status survey_matrix(reading *reading)
{
    const sm_star_job *star = reading->star;
    for (unsigned thread = 0; thread < sm_threads(star->job); thread++)
        memset(reading->workers[thread].balances, 0, star->rows * sizeof(uint64_t));
    SM_TRY(visit_on_threads(reading, balance_row));
    uint32_t suspect = reading->suspect = find_suspect(reading);
    if (suspect == star->rows)
        return SM_OK;
    reading->suspect_cells = (void *)reading->workers->balances; /* which have served */
    SM_TRY(visit_rows(reading->workers, (sm_range){suspect, suspect + 1}, keep_suspect,
                      star->job->error));
    return visit_in_order(reading, compare_with_suspect);
}

static sm_status run(sm_job *job, void *state)
{
    reading *reading = state;
    forget_pairs(reading);
    if (is_list(reading))
        SM_TRY(read_list(reading));
    else
        SM_TRY(reading->histogram ? survey_matrix(reading) : visit_on_threads(reading, use_row));
    for (unsigned thread = 0; reading->histogram && thread < sm_threads(job); thread++)
        for (size_t bin = 0; bin < SM_BINS; bin++)
            reading->histogram->pairs[bin] += reading->workers[thread].pairs[bin];
    return flush_edges(reading);
}

static sm_status read_similarities(const char *name, reading reading)
{
    const sm_rows *rows = &reading.star->data->rows;
    unsigned threads = rows->count * sm_row_bytes(rows) < FEW_BYTES ? 1 : SM_ALL_THREADS;
    sm_phase phase = {.name = name, lay_out, run, &reading, threads};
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
