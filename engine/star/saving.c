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
    sm_edge *edges;
    size_t capacity;
} keeper;

static sm_identity identity_of(const sm_star_job *star)
{
    return (sm_identity){SM_GRAPH_CHECKPOINT, star->saved.input, star->saved.options};
}

static void lay_out(sm_plan *plan, void *state)
{
    keeper *keep = state;
    size_t bytes = sm_stream_bytes(plan);
    keep->capacity = bytes / sizeof *keep->edges;
    keep->edges = sm_take(plan, "messages", keep->capacity, sizeof *keep->edges);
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

static sm_status write_edges(void *checkpoint, const void *edges, size_t bytes)
{
    return sm_checkpoint_write(checkpoint, edges, bytes);
}

static sm_status save(sm_job *job, void *state)
{
    keeper *keep = state;
    sm_checkpoint checkpoint;
    SM_TRY(identify_input(job, keep));
    sm_reader_start(&keep->reader, sm_star_array(keep->star, SM_PAIRS), sizeof(sm_edge), 0,
                    keep->star->edges.count);
    if (job->rank == 0)
        SM_TRY(sm_checkpoint_create(job, &checkpoint));
    SM_TRY(sm_receive_records(job, &keep->reader, keep->edges, keep->capacity * sizeof(sm_edge),
                              write_edges, &checkpoint));
    if (job->rank != 0)
        return SM_OK;
    for (size_t count = 1; count > 0;) {
        const void *edges = NULL;
        SM_TRY(sm_reader_take(&keep->reader, SIZE_MAX, &edges, &count));
        SM_TRY(sm_checkpoint_write(&checkpoint, edges, count * sizeof(sm_edge)));
    }
    const sm_search_position *position = &keep->star->edges.shares.position;
    return sm_checkpoint_commit(&checkpoint, identity_of(keep->star), position, sizeof *position);
}

/* The checksum is known only at the end, and does not show that an edge belongs to this graph. */
static sm_status read_edges(sm_job *job, keeper *keep, sm_checkpoint *checkpoint, size_t bytes)
{
    SM_TRY(sm_checkpoint_read(checkpoint, &keep->reader.window, keep->edges, bytes));
    bool sound = bytes % sizeof(sm_edge) == 0;
    for (const sm_edge *edge = keep->edges; edge < keep->edges + bytes / sizeof *edge; edge++)
        sound &= edge->a != edge->b && sm_max(edge->a, edge->b) < keep->star->vertices &&
                 isfinite(edge->similarity);
    return sound ? SM_OK : sm_checkpoint_damaged(job);
}

/* Any rank may hold any edge, so they are dealt out in turn. */
static sm_status deal_edges(sm_job *job, keeper *keep, sm_checkpoint *checkpoint)
{
    sm_star_job *star = keep->star;
    size_t most = sm_agree(job, keep->capacity, SM_MIN) * sizeof(sm_edge);
    uint64_t all = checkpoint->head.body_bytes;
    for (uint64_t at = 0; at < all; at += most) {
        size_t bytes = sm_min(all - at, most);
        int owner = (int)(at / most % (unsigned)job->ranks);
        if (job->rank == 0)
            SM_TRY(read_edges(job, keep, checkpoint, bytes));
        if (owner != 0 && job->rank == 0)
            sm_exchange(job, keep->edges, bytes, owner, NULL, 0, SM_NO_RANK);
        if (owner != job->rank)
            continue;
        if (owner != 0)
            sm_exchange(job, NULL, 0, SM_NO_RANK, keep->edges, bytes, 0);
        SM_TRY(sm_channel_write(sm_thread_channel(job, 0), sm_star_array(star, SM_PAIRS),
                                star->edges.count * sizeof(sm_edge), keep->edges, bytes));
        star->edges.count += bytes / sizeof(sm_edge);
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
    SM_TRY(deal_edges(job, keep, &checkpoint));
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
    uint64_t bytes = sm_agree(star->job, star->edges.count, SM_SUM) * sizeof(sm_edge);
    if (!star->saved.input)
        bytes += star->rows * sm_row_bytes(&star->data->rows) / READS_PER_WRITE;
    return sm_offer_checkpoint(star->job, bytes, another_follows, save_graph, star);
}

static sm_status after_share(void *star)
{
    return sm_offer_graph(star, true);
}

sm_status sm_begin_graph(sm_star_job *star, double threshold)
{
    const sm_checkpoints *checkpoints = &star->job->settings.checkpoints;
    /* A matrix is read as fast as a checkpoint, and a callback has no fingerprint. */
    bool saves = checkpoints->enabled && sm_compares_rows(star);
    if (star->mode != SM_WORK)
        return saves ? save_graph(star) : SM_OK;
    star->edges.count = 0;
    star->edges.shares = (sm_shares){.after_each = saves ? after_share : NULL, .state = star};
    star->saved.options =
        sm_random(XXH3_64bits(&threshold, sizeof threshold), star->options->metric);
    if (checkpoints->resume && !saves)
        sm_note(star->job, "this metric has no checkpoints, so the job starts again");
    return checkpoints->resume && saves ? step(star, "resuming", restore) : SM_OK;
}
