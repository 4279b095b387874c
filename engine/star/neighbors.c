#include "engine/star/neighbors.h"

#include "engine/star/copies.h"
#include "engine/star/metrics.h"
#include "engine/star/saving.h"
#include "engine/star/subset.h"
#include "engine/star/threshold.h"

#include <math.h>

enum {
    /* An edge as found, its halves in the piles, and those in the lists. */
    SCRATCH_PER_EDGE = sizeof(sm_edge) + 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t),
    /* The files that have a record for each row or vertex. */
    SCRATCH_PER_ROW = 96
};

double sm_cutoff(const sm_star_job *star, double threshold)
{
    if (star->options->metric == SM_PRECOMPUTED && star->data->rows.dtype == SM_FLOAT32)
        threshold = (float)threshold;
    return threshold - SM_THRESHOLD_SLACK;
}

/* Pairs that a sparse matrix leaves out, or that share no column, are never looked at. */
static sm_status check_threshold(const sm_star_job *star, double threshold)
{
    sm_error *error = star->job->error;
    bool positive = sm_cutoff(star, threshold) > 0;
    if (sm_compares_rows(star) && !(positive && threshold <= 1))
        return sm_fail(error, SM_WRONG_CALL,
                       "the threshold must be above %s and at most 1 for this metric, not %.15g",
                       threshold > 0 && !positive ? "1e-9" : "0", threshold);
    if (!isfinite(threshold))
        return sm_fail(error, SM_WRONG_CALL, "the threshold must be a finite number");
    if (!positive && star->options->metric == SM_PRECOMPUTED && star->data->kind != SM_EDGES &&
        sm_is_sparse(&star->data->rows))
        return sm_fail(error, SM_WRONG_CALL,
                       "the threshold must be above 0 for a sparse matrix, not %.15g", threshold);
    return SM_OK;
}

static sm_status join(sm_star_job *star, const sm_data *data, double threshold)
{
    sm_job *job = star->job;
    const sm_metric metric = star->options->metric;
    if (star->mode == SM_WORK)
        return sm_join(job, data, metric, threshold, &star->edges);
    if (star->mode == SM_MEASURE)
        star->floor = sm_max(star->floor, sm_join_floor(job, data, metric));
    else
        sm_join_describe(job, data, metric);
    return SM_OK;
}

/* Appends the edges among the rows of `data`, or for a callback every `stride`-th. */
static sm_status search(sm_star_job *star, const sm_data *data, uint64_t stride, double threshold)
{
    const double cutoff = sm_cutoff(star, threshold);
    if (star->mode == SM_WORK && data->rows.count < 2)
        return SM_OK;
    switch (star->options->metric) {
    case SM_CALLBACK:
        return sm_search_callback(star, stride, cutoff);
    case SM_PRECOMPUTED:
        return sm_search_precomputed(star, cutoff);
    case SM_GOWER:
        return sm_search_gower(star, data, cutoff);
    default:
        return join(star, data, threshold);
    }
}

typedef struct tally {
    const sm_star_job *star;
    sm_histogram *histogram;
    sm_reader edges;
} tally;

static void lay_out_tally(sm_plan *plan, void *state)
{
    sm_take_reader(plan, 0, &((tally *)state)->edges, sm_stream_bytes(plan));
}

static sm_status tally_edges(sm_job *job, void *state)
{
    tally *tally = state;
    sm_reader_start(&tally->edges, sm_star_array(tally->star, SM_PAIRS), sizeof(sm_edge), 0,
                    tally->star->edges.count);
    size_t count = 0;
    do {
        const void *edges = NULL;
        SM_TRY(sm_reader_take(&tally->edges, SIZE_MAX, &edges, &count));
        for (size_t index = 0; index < count; index++)
            tally->histogram->pairs[sm_bin_of(((const sm_edge *)edges)[index].similarity)]++;
        SM_TRY(sm_progress(job, 0, count));
    } while (count);
    return SM_OK;
}

/* Among s * sqrt(n) of n rows, a graph of mean degree d has s^2 d / 2 edges, whatever n is. */
static uint64_t sample_size(const sm_star_job *star)
{
    uint64_t root = (uint64_t)sqrt((double)star->distinct);
    return star->options->threshold_count ? sm_max(root, 128) : sm_max(4 * root, 1000);
}

/* The sample's search needs no more memory than that of all rows, so only its own steps are
 * measured and described. */
static sm_status sample(sm_star_job *star, sm_histogram *histogram)
{
    const uint64_t population = star->distinct;
    const uint64_t size = sample_size(star);
    uint64_t stride = 1;
    sm_subset subset = {.data = *star->data};
    if (sm_compares_rows(star)) {
        uint64_t limit = size < population ? SM_BLANK / population * size : SM_BLANK;
        SM_TRY(sm_copy_subset(star, "sample", limit, size, &subset));
    } else {
        stride = sm_max(population / size, 1);
    }
    histogram->rows = (subset.data.rows.count + stride - 1) / stride;
    if (star->mode == SM_WORK) {
        star->edges.count = 0;
        SM_TRY(search(star, &subset.data, stride, sm_bin_threshold(1)));
    }
    tally tally = {.star = star, .histogram = histogram};
    sm_phase phase = {
        .name = "survey", .lay_out = lay_out_tally, .run = tally_edges, .state = &tally};
    return sm_star_step(star, phase, star->edges.count);
}

sm_status sm_survey(sm_star_job *star, sm_histogram *histogram)
{
    const sm_star_options *options = star->options;
    for (size_t index = 0; index < options->threshold_count; index++)
        SM_TRY(check_threshold(star, options->thresholds[index]));
    *histogram = (sm_histogram){.rows = star->rows};
    SM_TRY(sm_find_copies(star));
    if (options->metric == SM_GOWER)
        SM_TRY(sm_measure_columns(star));
    SM_TRY(options->metric == SM_PRECOMPUTED ? sm_survey_precomputed(star, histogram)
                                             : sample(star, histogram));
    if (star->mode == SM_WORK)
        sm_reduce(star->job, histogram->pairs, SM_BINS, SM_SUM);
    return SM_OK;
}

/* Refuses only what is too large even if the sample overstates it by two standard errors. */
static sm_status check_room(const sm_star_job *star, const sm_histogram *histogram,
                            double threshold, uint64_t more_edges)
{
    sm_job *job = star->job;
    sm_volume *volume = job->settings.scratch;
    uint64_t own_room = volume->free_bytes ? volume->free_bytes(volume) : UINT64_MAX;
    double room = (double)sm_agree(job, sm_min(own_room, INT64_MAX), SM_MIN);
    size_t bin = sm_bin_of(threshold);
    double seen = (double)sm_pairs_from(histogram, bin + (sm_bin_threshold(bin) < threshold));
    double edges = seen * sm_pairs_per_sampled(star, histogram) + (double)more_edges;
    double doubt = 2 * sqrt(seen) * sm_pairs_per_sampled(star, histogram);
    double bytes = edges * SCRATCH_PER_EDGE / job->ranks;
    if ((edges - doubt) * SCRATCH_PER_EDGE / job->ranks <= room)
        return SM_OK;
    return sm_fail(
        job->error, SM_IO_FAILED,
        "the threshold %.15g gives about %.0f edges, which need %.1f MiB of scratch "
        "space, and %.1f MiB is free; raise --threshold, or name a larger disk with --tmp",
        threshold, edges, bytes / 0x1p20, room / 0x1p20);
}

sm_status sm_find_neighbors(sm_star_job *star, const sm_histogram *histogram, double threshold,
                            uint64_t more_edges)
{
    const sm_rows *rows = &star->data->rows;
    if (star->mode == SM_WORK)
        SM_TRY(check_room(star, histogram, threshold, more_edges));
    if (star->mode == SM_DESCRIBE)
        star->job->usage.scratch_bytes +=
            star->rows * (SCRATCH_PER_ROW + (sm_compares_rows(star) ? sm_row_bytes(rows) : 0));
    sm_subset distinct = {.data = *star->data};
    if (star->vertices < star->rows)
        SM_TRY(sm_copy_subset(star, "distinct rows", SM_COPY, star->vertices, &distinct));
    SM_TRY(sm_begin_graph(star, threshold));
    const sm_search_position *position = &star->edges.shares.position;
    if (position->count > 0 && position->done == position->count)
        return SM_OK;
    return search(star, &distinct.data, 1, threshold);
}
