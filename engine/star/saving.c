#include "engine/star/saving.h"

#include "engine/checkpoint.h"

#include <inttypes.h>
#include <math.h>

enum {
    READS_PER_WRITE = 8 /* the bytes that can be fingerprinted while one is saved */
};

typedef struct keeper {
    sm_star_job *star;
    sm_scan scan;
    sm_reader reader;
    unsigned char *message;
    size_t capacity; /* in bytes, of whole edges */
} keeper;

/* The edges or, in the middle of the sparse join, its candidates. Both begin with their two rows.
 */
typedef struct body {
    sm_array array;
    _Atomic uint64_t *count;
    size_t record_bytes;
} body;

static body body_of(sm_edges *edges)
{
    const sm_search_position *position = &edges->shares.position;
    if (position->grouping.groups && position->done < position->count)
        return (body){{edges->candidate_file, 0}, &edges->candidates, sizeof(sm_candidate)};
    return (body){{edges->file, 0}, &edges->count, sizeof(sm_edge)};
}

static sm_identity identity_of(const sm_star_job *star)
{
    return (sm_identity){SM_GRAPH_CHECKPOINT, star->saved.input, star->saved.options};
}

static void lay_out(sm_plan *plan, void *state)
{
    keeper *keep = state;
    size_t bytes = keep->capacity = sm_stream_bytes(plan);
    keep->message = sm_take(plan, "messages", bytes, 1);
    sm_take_reader(plan, 0, &keep->reader, bytes);
    sm_take_scan(plan, 0, &keep->scan, &keep->star->data->rows, bytes);
}

static sm_status identify_input(sm_job *job, keeper *keep)
{
    const sm_data *data = keep->star->data;
    const sm_rows *rows = &data->rows;
    if (keep->star->saved.input)
        return SM_OK;
    uint64_t sum = sm_shape_fingerprint(rows);
    if (data->categorical)
        sum += XXH3_64bits(data->categorical, rows->columns * sizeof *data->categorical);
    sm_range left = {0, job->rank == 0 ? rows->count : 0};
    sm_scan_start(&keep->scan, left);
    for (sm_batch batch; left.first < left.end; left.first += batch.count) {
        SM_TRY(sm_scan_next(&keep->scan, &batch));
        sum += sm_batch_fingerprint(rows, &batch);
        SM_TRY(sm_progress(job, 0, 0));
    }
    sm_broadcast(job, &sum, sizeof sum, 0);
    keep->star->saved.input = sum | 1;
    return SM_OK;
}

static sm_status write_records(void *checkpoint, const void *records, size_t bytes)
{
    return sm_checkpoint_write(checkpoint, records, bytes);
}

static sm_status save(sm_job *job, void *state)
{
    keeper *keep = state;
    const body found = body_of(&keep->star->edges);
    sm_checkpoint checkpoint;
    SM_TRY(identify_input(job, keep));
    sm_reader_start(&keep->reader, found.array, found.record_bytes, 0, *found.count);
    if (job->rank == 0)
        SM_TRY(sm_checkpoint_create(job, &checkpoint));
    SM_TRY(sm_receive_records(job, &keep->reader, keep->message, keep->capacity, write_records,
                              &checkpoint));
    if (job->rank != 0)
        return SM_OK;
    for (size_t count = 1; count > 0;) {
        const void *records = NULL;
        SM_TRY(sm_reader_take(&keep->reader, SIZE_MAX, &records, &count));
        SM_TRY(sm_checkpoint_write(&checkpoint, records, count * found.record_bytes));
    }
    const sm_search_position *position = &keep->star->edges.shares.position;
    return sm_checkpoint_commit(&checkpoint, identity_of(keep->star), position, sizeof *position);
}

/* The checksum is known only at the end, and does not show that an edge belongs to this graph. */
static sm_status read_records(sm_job *job, keeper *keep, sm_checkpoint *checkpoint, size_t bytes)
{
    const size_t record_bytes = body_of(&keep->star->edges).record_bytes;
    SM_TRY(sm_checkpoint_read(checkpoint, &keep->reader.window, keep->message, bytes));
    bool sound = bytes % record_bytes == 0;
    for (size_t at = 0; sound && at < bytes; at += record_bytes) {
        sm_edge edge = {0};
        memcpy(&edge, keep->message + at, record_bytes);
        sound = edge.a != edge.b && sm_max(edge.a, edge.b) < keep->star->vertices &&
                isfinite(edge.similarity);
    }
    return sound ? SM_OK : sm_checkpoint_damaged(job);
}

/* Any rank may hold any record, so they are dealt out in turn. */
static sm_status deal_records(sm_job *job, keeper *keep, sm_checkpoint *checkpoint)
{
    const body found = body_of(&keep->star->edges);
    size_t most = sm_agree(job, keep->capacity, SM_MIN);
    uint64_t all = checkpoint->head.body_bytes;
    for (uint64_t at = 0; at < all; at += most) {
        size_t bytes = sm_min(all - at, most);
        int owner = (int)(at / most % (unsigned)job->ranks);
        if (job->rank == 0)
            SM_TRY(read_records(job, keep, checkpoint, bytes));
        if (owner != 0 && job->rank == 0)
            sm_exchange(job, keep->message, bytes, owner, NULL, 0, SM_NO_RANK);
        if (owner != job->rank)
            continue;
        if (owner != 0)
            sm_exchange(job, NULL, 0, SM_NO_RANK, keep->message, bytes, 0);
        SM_TRY(sm_channel_write(sm_thread_channel(job, 0), found.array,
                                *found.count * found.record_bytes, keep->message, bytes));
        *found.count += bytes / found.record_bytes;
        SM_TRY(sm_progress(job, 0, 0));
    }
    return job->rank == 0 ? sm_checkpoint_close(checkpoint) : SM_OK;
}

static sm_status restore(sm_job *job, void *state)
{
    keeper *keep = state;
    sm_search_position *position = &keep->star->edges.shares.position;
    sm_checkpoint checkpoint;
    SM_TRY(identify_input(job, keep));
    SM_TRY(sm_checkpoint_open(job, &checkpoint, &keep->reader.window, identity_of(keep->star),
                              "--metric or lowest --threshold"));
    if (!checkpoint.head.version)
        return SM_OK;
    memcpy(position, checkpoint.head.state, sizeof *position);
    if (!sm_can_be_saved(position, &keep->star->data->rows))
        return sm_checkpoint_damaged(job);
    keep->star->saved.shares = position->done;
    SM_TRY(deal_records(job, keep, &checkpoint));
    sm_note(job, "resuming with %" PRIu64 "%% of the graph",
            100 * position->done / position->count);
    return SM_OK;
}

static sm_status step(sm_star_job *star, const char *name, sm_status (*run)(sm_job *, void *))
{
    keeper keep = {.star = star};
    sm_phase phase = {.name = name, .lay_out = lay_out, .run = run, .state = &keep};
    return sm_star_step(star, phase, 0);
}

static sm_status save_graph(void *state)
{
    sm_star_job *star = state;
    star->saved.shares = star->edges.shares.position.done;
    return step(star, "checkpoint", save);
}

sm_status sm_offer_graph(sm_star_job *star, bool another_follows)
{
    const sm_shares *shares = &star->edges.shares;
    if (!shares->after_each || star->saved.shares == shares->position.done)
        return SM_OK;
    const body found = body_of(&star->edges);
    uint64_t bytes = sm_agree(star->job, *found.count, SM_SUM) * found.record_bytes;
    if (!star->saved.input)
        bytes += star->rows * sm_row_bytes(&star->data->rows) / READS_PER_WRITE;
    return sm_offer_checkpoint(star->job, bytes, another_follows, save_graph, star);
}

static sm_status after_share(void *star)
{
    return sm_offer_graph(star, true);
}

/* A checkpoint would be another job's, and a finished run removes it. */
static sm_status start_again(sm_job *job)
{
    const sm_file *file = NULL;
    if (job->settings.checkpoints.enabled && job->rank == 0)
        SM_TRY(sm_find_checkpoint(job, &file));
    if (file)
        return sm_cannot_resume(job, "the checkpoint belongs to another command or --metric");
    sm_note(job, "this metric has no checkpoints, so the job starts again");
    return SM_OK;
}

sm_status sm_begin_graph(sm_star_job *star, double threshold)
{
    const sm_checkpoints *checkpoints = &star->job->settings.checkpoints;
    /* A matrix is read as fast as a checkpoint, and a callback has no fingerprint. */
    bool saves = checkpoints->enabled && sm_compares_rows(star);
    if (star->mode != SM_WORK)
        return saves ? save_graph(star) : SM_OK;
    star->edges.count = star->edges.candidates = 0;
    star->edges.shares = (sm_shares){.after_each = saves ? after_share : NULL, .state = star};
    star->saved.options =
        sm_random(XXH3_64bits(&threshold, sizeof threshold), star->options->metric);
    if (!checkpoints->resume)
        return SM_OK;
    return saves ? step(star, "resuming", restore) : start_again(star->job);
}
