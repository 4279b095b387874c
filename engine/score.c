/* All three scores come from the table that counts the rows of each class in each cluster. It can
 * have as many cells as there are rows, so it is never held. One sort by cluster gives the
 * clusters' sizes and the cells, and one by class gives the classes' sizes and best clusters. */
#include "engine/score.h"

#include "engine/arithmetic.h"
#include "engine/import/table_reader.h"
#include "engine/score_truth.h"
#include "io/format/dense.h"
#include "io/format/number.h"
#include "io/result_files.h"

#include <math.h>

__extension__ typedef unsigned __int128 uint128;

enum {
    PENDING_CELLS = 4096
};

/* Clusters are numbered by label, from -1 as a uint32, and from here on by clusters.csv. */
#define UNLABELLED ((uint64_t)UINT32_MAX)
#define FIRST_LISTED (UNLABELLED + 1)

/* The counts with `minor` 0 add up to the size of `major`, and come first in its group. */
typedef struct cell {
    uint64_t major;
    uint64_t minor;
    uint64_t count;
} cell;

/* The groups of a partition of the rows. */
typedef struct partition {
    uint64_t groups;
    double entropy;
    uint128 pairs; /* ordered ones, within groups */
} partition;

typedef struct scoring {
    sm_agreement *agreement;
    const sm_truth *truth;
    const sm_file *labels;
    const sm_file *clusters; /* or NULL */
    sm_source source;
    sm_csv csv;
    sm_reader classes;
    cell *pending; /* counts that wait for more of the same, which spares most of the sorting */
    sm_sorter *by_cluster;
    sm_sorter *by_class; /* at first it sorts the memberships by row */
    const sm_file *runs[4];
    partition of_labels;
    partition of_classes;
    partition of_both;
} scoring;

static void lay_out(sm_plan *plan, void *context)
{
    scoring *state = context;
    uint64_t listed = state->clusters ? state->clusters->size / sizeof "0,0,0,1" : 0;
    uint64_t cells = 2 * (state->labels->size / sizeof(int32_t) + listed);
    sm_sorter_shape shape = {sizeof(cell), 2};
    size_t line_bytes = state->clusters ? sm_min(plan->room / 8, state->clusters->size) : 0;
    sm_take_source(plan, &state->source, sm_min(line_bytes, SM_LONGEST_LINE));
    sm_take_csv(plan, &state->csv, &state->source);
    sm_take_reader(plan, 0, &state->classes, sm_stream_bytes(plan));
    state->pending = sm_take(plan, "counts", PENDING_CELLS, sizeof(cell));
    state->by_cluster = sm_take_sorter(plan, 0, shape, cells, plan->room / 2);
    state->by_class = sm_take_sorter(plan, 0, shape, cells, plan->room / 2);
}

static sm_status sort_memberships(scoring *state)
{
    sm_csv *csv = &state->csv;
    SM_TRY(sm_source_open(&state->source, state->clusters));
    SM_TRY(sm_source_begin_text(&state->source, NULL));
    SM_TRY(sm_csv_open(csv, &state->source, &(sm_csv_options){.header = SM_WITH_HEADER}));
    if (sm_csv_search(csv, (sm_cell){"cluster", 7}, 0) != 0 ||
        sm_csv_search(csv, (sm_cell){"row", 3}, 0) != 1)
        return sm_csv_fail(csv, ": %s", "the header does not begin with cluster,row");
    for (;;) {
        bool more = false;
        SM_TRY(sm_csv_next(csv, &more));
        if (!more)
            return SM_OK;
        sm_cell cluster = sm_record_cell(&csv->row, 0);
        sm_cell row = sm_record_cell(&csv->row, 1);
        cell member = {0};
        if (!sm_parse_unsigned(cluster.text, cluster.length, &member.count) ||
            !sm_parse_unsigned(row.text, row.length, &member.major) || member.count > INT32_MAX ||
            member.major >= state->agreement->rows)
            return sm_csv_fail(csv, ": %s", "this is not a cluster and one of the result's rows");
        SM_TRY(sm_sorter_add(state->by_class, &member, 1));
    }
}

static sm_status flush_pending(scoring *state, cell *pending)
{
    if (pending->count == 0)
        return SM_OK;
    cell both[] = {*pending, {pending->major, 0, pending->count}};
    pending->count = 0;
    return sm_sorter_add(state->by_cluster, both, 2);
}

static sm_status count_row(scoring *state, uint64_t cluster, uint64_t class)
{
    cell *pending = &state->pending[sm_random(class, cluster) % PENDING_CELLS];
    if (pending->major != cluster || pending->minor != class)
        SM_TRY(flush_pending(state, pending));
    *pending = (cell){cluster, class, pending->count + 1};
    return SM_OK;
}

static sm_status open_labels(sm_job *job, scoring *state)
{
    const sm_truth *truth = state->truth;
    sm_dense_header header;
    SM_TRY(sm_source_open(&state->source, state->labels));
    SM_TRY(sm_read_npy_header(&state->source, &header));
    if (header.dtype != SM_INT32 || header.big_endian || header.string_bytes ||
        header.columns != 1 || header.rows == 0)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: these are not the int32 labels of a result",
                       state->labels->name);
    if (header.rows > truth->rows || header.rows < truth->rows - truth->blank_lines)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: it has %" PRIu64 " rows, but the result has %" PRIu64 "; %s",
                       truth->options.paths[0], truth->rows - truth->blank_lines, header.rows,
                       truth->rows - truth->blank_lines == header.rows + 1
                           ? "if the first is a header, give --header yes"
                           : "give a class for each row");
    state->agreement->rows = header.rows;
    return SM_OK;
}

static sm_status count_rows(sm_job *job, scoring *state)
{
    uint64_t rows = state->agreement->rows;
    const void *member = NULL;
    memset(state->pending, 0, PENDING_CELLS * sizeof(cell));
    sm_reader_start(&state->classes, state->truth->classes, sizeof(uint64_t), 0, rows);
    SM_TRY(sm_sorter_next(state->by_class, &member));
    for (uint64_t row = 0; row < rows; row++) {
        char *bytes = NULL;
        size_t held = 0;
        int32_t label = 0;
        const void *class = NULL;
        SM_TRY(sm_source_peek(&state->source, sizeof label, &bytes, &held));
        if (held < sizeof label)
            return sm_fail_cut_short(&state->source, row, rows, "rows");
        memcpy(&label, bytes, sizeof label);
        sm_source_skip(&state->source, sizeof label);
        SM_TRY(sm_reader_next(&state->classes, &class));
        SM_TRY(count_row(state, (uint32_t)label, *(const uint64_t *)class));
        while (member && ((const cell *)member)->major == row) {
            uint64_t cluster = FIRST_LISTED + ((const cell *)member)->count;
            SM_TRY(count_row(state, cluster, *(const uint64_t *)class));
            SM_TRY(sm_sorter_next(state->by_class, &member));
        }
        if (row % 65536 == 65535)
            SM_TRY(sm_progress(job, 0, 65536));
    }
    for (size_t index = 0; index < PENDING_CELLS; index++)
        SM_TRY(flush_pending(state, &state->pending[index]));
    return sm_progress(job, 0, rows % 65536);
}

/* Sums the run of cells with the keys of `*next`, and moves past it. */
static sm_status sum_run(sm_sorter *sorter, const cell **next, cell *sum)
{
    *sum = (cell){(*next)->major, (*next)->minor, 0};
    while (*next && (*next)->major == sum->major && (*next)->minor == sum->minor) {
        const void *record = NULL;
        sum->count += (*next)->count;
        SM_TRY(sm_sorter_next(sorter, &record));
        *next = record;
    }
    return SM_OK;
}

static void add_group(partition *parts, uint64_t size, uint64_t rows)
{
    double share = (double)size / (double)rows;
    parts->groups++;
    parts->entropy -= share * sm_log(share);
    parts->pairs += (uint128)size * (size - 1);
}

/* Passes on each class's rows, and each cell that could be its best with the cluster's size. */
static sm_status sweep_clusters(scoring *state)
{
    sm_agreement *agreement = state->agreement;
    const void *first = NULL;
    uint64_t size = 0;
    SM_TRY(sm_sorter_next(state->by_cluster, &first));
    for (const cell *next = first; next;) {
        cell sum;
        SM_TRY(sum_run(state->by_cluster, &next, &sum));
        bool label = sum.major < FIRST_LISTED;
        bool cluster = state->clusters ? !label : sum.major != UNLABELLED;
        if (label)
            add_group(sum.minor ? &state->of_both : &state->of_labels, sum.count, agreement->rows);
        if (sum.minor == 0) {
            size = sum.count;
            agreement->clusters += cluster;
            agreement->unlabelled += sum.major == UNLABELLED ? size : 0;
            continue;
        }
        if (label)
            SM_TRY(sm_sorter_add(state->by_class, &(cell){sum.minor, 0, sum.count}, 1));
        if (cluster)
            SM_TRY(sm_sorter_add(state->by_class, &(cell){sum.minor, size, sum.count}, 1));
    }
    return SM_OK;
}

static sm_status sweep_classes(scoring *state)
{
    sm_agreement *agreement = state->agreement;
    const void *record = NULL;
    double weighted = 0;
    SM_TRY(sm_sorter_next(state->by_class, &record));
    for (const cell *next = record; next;) {
        cell class;
        SM_TRY(sum_run(state->by_class, &next, &class));
        add_group(&state->of_classes, class.count, agreement->rows);
        double best = 0;
        for (; next && next->major == class.major; next = record) {
            best = fmax(best, 2 * (double)next->count / (double)(class.count + next->minor));
            SM_TRY(sm_sorter_next(state->by_class, &record));
        }
        weighted += best * (double)class.count;
    }
    agreement->classes = state->of_classes.groups;
    agreement->f1 = weighted / (double)agreement->rows;
    return SM_OK;
}

/* Mutual information over the arithmetic mean of the entropies. */
static double normalized_mutual_information(const scoring *state)
{
    if (state->of_labels.groups == 1 || state->of_classes.groups == 1)
        return state->of_both.groups == 1;
    double entropies = state->of_labels.entropy + state->of_classes.entropy;
    return fmin(1, fmax(0, 2 * (entropies - state->of_both.entropy) / entropies));
}

static double adjusted_rand_index(const scoring *state)
{
    uint64_t rows = state->agreement->rows;
    uint128 agreed = state->of_both.pairs;
    uint128 clustered = state->of_labels.pairs;
    uint128 classed = state->of_classes.pairs;
    if (clustered == agreed && classed == agreed)
        return 1;
    double both = (double)agreed;
    double joined = (double)(clustered - agreed);
    double split = (double)(classed - agreed);
    double neither = (double)((uint128)rows * (rows - 1) + agreed - clustered - classed);
    return 2 * (both * neither - split * joined) /
           ((both + split) * (split + neither) + (both + joined) * (joined + neither));
}

static sm_status run(sm_job *job, void *context)
{
    scoring *state = context;
    for (size_t index = 0; index < 4; index++)
        SM_TRY(sm_scratch_file(job, &state->runs[index]));
    sm_sorter_start(state->by_cluster, state->runs[0], state->runs[1]);
    sm_sorter_start(state->by_class, state->runs[2], state->runs[3]);
    /* The labels' header gives the count of rows, which the memberships are checked against. */
    SM_TRY(open_labels(job, state));
    if (state->clusters) {
        SM_TRY(sort_memberships(state));
        SM_TRY(open_labels(job, state));
    }
    SM_TRY(count_rows(job, state));
    sm_sorter_start(state->by_class, state->runs[2], state->runs[3]);
    SM_TRY(sweep_clusters(state));
    SM_TRY(sweep_classes(state));
    state->agreement->nmi = normalized_mutual_information(state);
    state->agreement->ari = adjusted_rand_index(state);
    return SM_OK;
}

/* A class may hold a comma. But if all do, and few recur, they are the rows of a table. */
static sm_status check_not_a_table(sm_job *job, const sm_truth *truth,
                                   const sm_agreement *agreement)
{
    if (truth->options.format || truth->divided_lines < agreement->rows ||
        agreement->classes <= agreement->rows / 2)
        return SM_OK;
    return sm_fail(job->error, SM_BAD_INPUT,
                   "%s: its lines have several cells, and most are unlike all others; name the "
                   "column of the classes with --truth-column, or give --format lines",
                   truth->options.paths[0]);
}

sm_status sm_score(sm_job *job, const char *folder, const sm_import_options *options,
                   sm_agreement *agreement)
{
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", 1, sizeof(sm_truth), &memory));
    sm_truth *truth = memory;
    *agreement = (sm_agreement){0};
    scoring state = {.agreement = agreement, .truth = truth};
    sm_phase phase = {.name = "score", .lay_out = lay_out, .run = run, .state = &state};
    sm_importer opener = {.job = job};
    if (sm_is_result(folder) && !sm_folder_holds(folder, "labels.npy"))
        return sm_fail(
            job->error, SM_BAD_INPUT,
            "%s: this result has no labels.npy; for one of several thresholds, name its subfolder",
            folder);
    SM_TRY(sm_open_side_file(&opener, folder, "labels.npy", &state.labels));
    if (sm_folder_holds(folder, "clusters.csv"))
        SM_TRY(sm_open_side_file(&opener, folder, "clusters.csv", &state.clusters));
    SM_TRY(sm_read_truth(job, options, truth));
    if (job->settings.dry_run)
        return sm_phase_run_or_describe(job, &phase);
    sm_pass_begin(job, "score", 0, truth->rows);
    SM_TRY(sm_phase_run(job, &phase));
    sm_pass_end(job);
    return check_not_a_table(job, truth, agreement);
}
