#include "engine/star/shares.h"

#include "engine/checkpoint.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_SHARES = 1024,
    LEAST_THREAD_ROWS = 4096, /* in a share, so that its blocks keep their size */
    EAGER_SHARES = 8,
    READS_PER_WRITE = 8 /* the bytes that can be fingerprinted while one is saved */
};

/* The pairs of cells in a share: some seconds of work. */
#define JOIN_SHARE_CELLS 0x1p41
#define GOWER_SHARE_CELLS 0x1p36

/* The state in a checkpoint. Its body is the edges. */
typedef struct position {
    uint64_t done;
    uint64_t shares;
} position;

typedef struct keeper {
    sm_star_job *star;
    sm_identity identity; /* its input is 0 until a checkpoint needs it */
    position position;
    sm_scan scan;
    sm_reader reader;
    sm_edge *edges;
    size_t capacity;
} keeper;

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
    if (keep->identity.input)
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
    keep->identity.input = sum | 1;
    sm_broadcast(job, &keep->identity.input, sizeof keep->identity.input, 0);
    return SM_OK;
}

static sm_status save(sm_job *job, void *state)
{
    keeper *keep = state;
    SM_TRY(identify_input(job, keep));
    size_t most = (size_t)sm_agree(job, keep->capacity, SM_MIN);
    sm_reader_start(&keep->reader, sm_star_array(keep->star, SM_PAIRS), sizeof(sm_edge), 0,
                    keep->star->edges.count);
    if (job->rank != 0)
        return sm_send_records(job, &keep->reader, most);
    sm_checkpoint checkpoint;
    SM_TRY(sm_checkpoint_create(job, &checkpoint));
    for (int rank = 0; rank < job->ranks;) {
        const void *edges = keep->edges;
        size_t count = 0;
        if (rank == 0)
            SM_TRY(sm_reader_take(&keep->reader, most, &edges, &count));
        else
            count =
                sm_exchange(job, NULL, 0, SM_NO_RANK, keep->edges, most * sizeof(sm_edge), rank) /
                sizeof(sm_edge);
        if (count)
            SM_TRY(sm_checkpoint_write(&checkpoint, edges, count * sizeof(sm_edge)));
        rank += count == 0;
    }
    return sm_checkpoint_commit(&checkpoint, keep->identity, &keep->position,
                                sizeof keep->position);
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
    size_t most = (size_t)sm_agree(job, keep->capacity, SM_MIN) * sizeof(sm_edge);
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
    sm_checkpoint checkpoint;
    SM_TRY(identify_input(job, keep));
    SM_TRY(sm_checkpoint_open(job, &checkpoint, &keep->reader.window, keep->identity,
                              "--metric or lowest --threshold"));
    if (!checkpoint.head.version)
        return SM_OK;
    memcpy(&keep->position, checkpoint.head.state, sizeof keep->position);
    if (keep->position.done == 0 || keep->position.done > keep->position.shares ||
        keep->position.shares > MOST_SHARES)
        return sm_checkpoint_damaged(job);
    SM_TRY(deal_edges(job, keep, &checkpoint));
    sm_note(job, "resuming with %" PRIu64 "%% of the graph",
            100 * keep->position.done / keep->position.shares);
    return SM_OK;
}

/* The sparse join divides its work in a way that depends on the budget, so it is one share. */
static uint64_t count_shares(const sm_star_job *star, const sm_rows *rows)
{
    const sm_job *job = star->job;
    bool gower = star->options->metric == SM_GOWER;
    if (!gower && sm_is_sparse(rows))
        return 1;
    if (job->settings.checkpoints.at_every_chance)
        return EAGER_SHARES;
    double cells = (double)rows->count * (double)rows->count / 2 * rows->columns;
    double wanted = fmin(cells / (gower ? GOWER_SHARE_CELLS : JOIN_SHARE_CELLS), MOST_SHARES);
    uint64_t most = rows->count / LEAST_THREAD_ROWS / job->settings.threads / (unsigned)job->ranks;
    return sm_max(sm_min((uint64_t)wanted, most), 1);
}

static bool save_is_due(const keeper *keep)
{
    const sm_star_job *star = keep->star;
    sm_job *job = star->job;
    uint64_t bytes = (uint64_t)sm_agree(job, star->edges.count, SM_SUM) * sizeof(sm_edge);
    if (!keep->identity.input)
        bytes += star->rows * sm_row_bytes(&star->data->rows) / READS_PER_WRITE;
    bool due = sm_checkpoint_due(job, bytes, keep->position.done < keep->position.shares);
    return sm_agree(job, due, SM_MAX);
}

sm_status sm_search_shares(sm_star_job *star, const sm_data *data, double threshold,
                           sm_searcher *search)
{
    sm_job *job = star->job;
    const sm_checkpoints *checkpoints = &job->settings.checkpoints;
    /* A matrix is read as fast as a checkpoint, and a callback has no fingerprint. */
    bool saves = checkpoints->enabled && sm_compares_rows(star);
    uint64_t options = sm_random(XXH3_64bits(&threshold, sizeof threshold), star->options->metric);
    keeper keep = {.star = star, .identity = {SM_GRAPH_CHECKPOINT, 0, options}};
    sm_phase saving = {.name = "checkpoint", .lay_out = lay_out, .run = save, .state = &keep};
    sm_phase resuming = {.name = "resuming", .lay_out = lay_out, .run = restore, .state = &keep};
    if (star->mode == SM_WORK) {
        star->edges.count = 0;
        if (checkpoints->resume && !saves)
            sm_note(job, "this metric has no checkpoints, so the job starts again");
    } else if (saves) {
        SM_TRY(sm_star_step(star, saving, 0));
    }
    if (star->mode != SM_WORK || !saves)
        return search(star, data, threshold);

    keep.position.shares = (uint64_t)sm_agree(job, count_shares(star, &data->rows), SM_MIN);
    if (checkpoints->resume)
        SM_TRY(sm_star_step(star, resuming, 0));
    while (keep.position.done < keep.position.shares) {
        star->edges.share = (sm_search_share){keep.position.done++, keep.position.shares};
        SM_TRY(search(star, data, threshold));
        if (save_is_due(&keep))
            SM_TRY(sm_star_step(star, saving, 0));
    }
    return SM_OK;
}
