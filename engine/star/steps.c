/* The frame around the steps of star.h. */
#include "engine/star/star.h"

#include "engine/layout.h"
#include "engine/star/lists.h"

#include <inttypes.h>

static sm_status check_data(const sm_star_job *star)
{
    const sm_job *job = star->job;
    const sm_data *data = star->data;
    const sm_star_options *options = star->options;
    const char *name = sm_data_name(star->data);
    if (options->metric < SM_COSINE || options->metric > SM_CALLBACK)
        return sm_fail(job->error, SM_WRONG_CALL,
                       "the metric must be a similarity: cosine, jaccard, gower or precomputed");
    if (options->metric == SM_CALLBACK && !options->similarity)
        return sm_fail(job->error, SM_WRONG_CALL, "the callback metric needs a function");
    if (options->threshold_count && !options->thresholds)
        return sm_fail(job->error, SM_WRONG_CALL, "there is a count of thresholds, but no list");
    if (data->rows.count == 0 && !job->settings.dry_run)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: there are no rows", name);
    if (data->rows.count > INT32_MAX)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: %" PRIu64 " rows are more than the %d that a graph can have", name,
                       data->rows.count, INT32_MAX);
    if (options->metric == SM_PRECOMPUTED && data->rows.count != data->rows.columns)
        return sm_fail(job->error, SM_BAD_INPUT,
                       "%s: precomputed similarities must be square, not %" PRIu64
                       " x %u; for lines of a,b,similarity use --format edges",
                       name, data->rows.count, data->rows.columns);
    /* A table's overview has the means of its rows. */
    bool needs_rows = options->metric != SM_CALLBACK || data->kind == SM_TABLE;
    return needs_rows ? sm_check_layout(star->job, data) : SM_OK;
}

static void assume_the_most(sm_star_job *star)
{
    uint64_t rows = star->data->rows.count;
    uint64_t pairs = sm_min(rows * rows / 2, (uint64_t)1 << 40); /* more than any memory holds */
    star->rows = rows;
    star->vertices = rows;
    star->edges.count = pairs;
    star->list_bytes = sm_most_list_bytes(rows, pairs);
    star->stars = rows;
    star->links = rows + 2 * pairs;
}

sm_status sm_star_walk(sm_star_job *star, sm_status (*steps)(sm_star_job *star, void *context),
                       void *context)
{
    sm_job *job = star->job;
    SM_TRY(check_data(star));
    assume_the_most(star);
    star->mode = SM_MEASURE;
    SM_TRY(steps(star, context));
    SM_TRY(sm_require(job, star->floor));
    star->mode = job->settings.dry_run ? SM_DESCRIBE : SM_WORK;
    if (star->mode == SM_DESCRIBE)
        return steps(star, context);

    sm_metric metric = star->options->metric;
    if (star->data->rows.missing_cells && (metric == SM_COSINE || metric == SM_JACCARD))
        sm_note(job, "rows with a missing cell have no neighbors; --metric gower compares the "
                     "cells that they have");
    for (size_t file = 0; file < SM_STAR_FILES; file++)
        SM_TRY(sm_scratch_file(job, &star->files[file]));
    star->edges.file = star->files[SM_PAIRS];
    star->edges.candidate_file = star->files[SM_RUNS];
    SM_TRY(steps(star, context));
    for (size_t file = 0; file < SM_STAR_FILES; file++)
        SM_TRY(sm_close_file(job, star->files[file]));
    return SM_OK;
}

sm_status sm_star_step(sm_star_job *star, sm_phase phase, uint64_t total)
{
    sm_job *job = star->job;
    if (star->mode == SM_MEASURE) {
        star->floor = sm_max(star->floor, sm_phase_floor(job, &phase));
    } else if (star->mode == SM_DESCRIBE) {
        sm_phase_describe(job, &phase, NULL, 0);
    } else {
        sm_pass_begin(job, phase.name, star->number, total);
        SM_TRY(sm_phase_run(job, &phase));
        sm_pass_end(job);
    }
    return SM_OK;
}

/* An empty message ends them. */
static sm_status send_records(sm_job *job, sm_reader *reader, size_t most)
{
    size_t count = 0;
    do {
        const void *records = NULL;
        SM_TRY(sm_reader_take(reader, most, &records, &count));
        sm_exchange(job, count ? records : reader, count * reader->record_bytes, 0, NULL, 0,
                    SM_NO_RANK);
    } while (count);
    return SM_OK;
}

sm_status sm_receive_records(sm_job *job, sm_reader *reader, void *buffer, size_t bytes,
                             sm_record_taker *take, void *state)
{
    bytes = sm_agree(job, bytes, SM_MIN);
    if (job->rank != 0)
        return send_records(job, reader, bytes / reader->record_bytes);
    for (int rank = 1; rank < job->ranks;) {
        size_t received = sm_exchange(job, NULL, 0, SM_NO_RANK, buffer, bytes, rank);
        SM_TRY(take(state, buffer, received));
        rank += received == 0;
    }
    return SM_OK;
}

typedef struct tail {
    sm_channel *channel;
    sm_array array;
    uint64_t bytes;
} tail;

static sm_status append(void *state, const void *records, size_t bytes)
{
    tail *end = state;
    end->bytes += bytes;
    return sm_channel_write(end->channel, end->array, end->bytes - bytes, records, bytes);
}

sm_status sm_collect_records(sm_job *job, sm_array array, size_t record_bytes, uint64_t *count,
                             sm_reader *reader, sm_writer *writer)
{
    tail end = {writer->channel, array, *count * record_bytes};
    sm_reader_start(reader, array, record_bytes, 0, *count);
    SM_TRY(sm_receive_records(job, reader, writer->buffer, writer->capacity, append, &end));
    *count = end.bytes / record_bytes;
    return SM_OK;
}
