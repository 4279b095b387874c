#include "engine/import/ranks.h"

#include "engine/arithmetic.h"
#include "engine/import/matrices.h"

#include <assert.h>
#include <xxhash.h>

enum {
    SAMPLED_BLOCKS = 16
};

/* Gives the other ranks a copy, which they keep, of `bytes` at `*data` on rank 0. */
static sm_status share_memory(sm_job *job, const void **data, uint64_t bytes)
{
    sm_broadcast(job, &bytes, sizeof bytes, 0);
    void *memory = (void *)*data;
    if (bytes == 0)
        return SM_OK;
    if (job->rank != 0)
        SM_TRY(sm_keep(job, "inputs", bytes, 1, &memory));
    sm_broadcast(job, memory, bytes, 0);
    *data = memory;
    return SM_OK;
}

/* Rank 0 keeps the paths one after the other. */
static sm_status share_paths(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_inputs *inputs = importer->inputs;
    sm_broadcast(job, &importer->file_count, sizeof importer->file_count, 0);
    const void *paths = job->rank == 0 ? inputs->inputs[0].path : NULL;
    SM_TRY(share_memory(job, &paths, inputs->list_bytes));
    if (job->rank == 0)
        return SM_OK;
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", importer->file_count, sizeof *inputs->inputs, &memory));
    inputs->inputs = memory;
    assert(paths);
    for (const char *path = paths; inputs->count < importer->file_count; path += strlen(path) + 1)
        inputs->inputs[inputs->count++].path = path;
    return SM_OK;
}

/* What all copies of a file must agree on. */
enum {
    IN_PLACE,
    SIZE,
    SAMPLE, /* a hash of blocks from the first to the last */
    ROWS,
    COLUMNS,
    DTYPE,
    ROW_GAP,
    FORMAT,
    TRAITS
};

typedef struct sampling {
    const sm_file *file;
    sm_window window;
    uint64_t hash;
} sampling;

static void lay_out_sampling(sm_plan *plan, void *state)
{
    sm_take_window(plan, 0, &((sampling *)state)->window, SM_BLOCK_BYTES);
}

static sm_status sample(sm_job *job, void *state)
{
    (void)job;
    sampling *work = state;
    size_t bytes = sm_min(work->file->size, SM_BLOCK_BYTES);
    uint64_t last = work->file->size - bytes;
    uint64_t step = sm_max(last / (SAMPLED_BLOCKS - 1), SM_BLOCK_BYTES);
    for (uint64_t at = 0; at < last + step; at += step) {
        const void *data = NULL;
        SM_TRY(sm_window_fetch(&work->window, (sm_array){work->file, 0}, sm_min(at, last), bytes,
                               &data));
        work->hash = XXH64(data, bytes, work->hash);
    }
    return SM_OK;
}

/* Leaves `traits` alone if this rank has no such file. */
static sm_status inspect(sm_importer *importer, size_t number, sm_shard *shard, int64_t *traits)
{
    sm_inputs *inputs = importer->inputs;
    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t size = 0;
    if (sm_examine_path(inputs->inputs[number].path, &kind, &size) < 0 || kind != SM_PLAIN_FILE)
        return SM_OK;
    SM_TRY(sm_read_shard(importer, number, true, shard));
    sampling work = {.file = &inputs->files[number]};
    if (shard->in_place)
        SM_TRY(sm_phase_run(importer->job,
                            &(sm_phase){.name = "import", lay_out_sampling, sample, &work}));
    const sm_rows *rows = &shard->rows;
    const uint64_t own[TRAITS] = {
        shard->in_place, size,        work.hash >> 1, rows->count,
        rows->columns,   rows->dtype, rows->row_gap,  shard->format,
    };
    /* The largest of the negated values is the least. */
    for (size_t trait = 0; trait < TRAITS; trait++) {
        traits[trait] = (int64_t)own[trait];
        traits[TRAITS + trait] = -(int64_t)own[trait];
    }
    return SM_OK;
}

static sm_status agree_on_shard(sm_importer *importer, size_t number, sm_shard *shard)
{
    sm_job *job = importer->job;
    const char *path = importer->inputs->inputs[number].path;
    int64_t traits[2 * TRAITS];
    for (size_t trait = 0; trait < sizeof traits / sizeof *traits; trait++)
        traits[trait] = INT64_MIN;
    *shard = (sm_shard){.in_place = false};
    /* Of a file that is not scanned in place only rank 0's copy counts, so it looks first. */
    if (job->rank == 0)
        SM_TRY(inspect(importer, number, shard, traits));
    bool imported = traits[IN_PLACE] == false;
    sm_broadcast(job, &imported, sizeof imported, 0);
    if (imported)
        return SM_OK;
    if (job->rank != 0)
        SM_TRY(inspect(importer, number, shard, traits));
    sm_reduce(job, traits, sizeof traits / sizeof *traits, SM_MAX);
    if (traits[SIZE] == INT64_MIN)
        return sm_fail(job->error, SM_BAD_INPUT, "%s: no rank has this file", path);
    for (size_t trait = 0; traits[IN_PLACE] && trait < TRAITS; trait++)
        if (traits[trait] != -traits[TRAITS + trait])
            return sm_fail(job->error, SM_BAD_INPUT,
                           "%s: the ranks' copies differ in %s; copy the file again", path,
                           traits[SIZE] == -traits[TRAITS + SIZE] ? "content" : "size");
    shard->in_place = traits[IN_PLACE];
    shard->format = (sm_format)traits[FORMAT];
    shard->rows.count = (uint64_t)traits[ROWS];
    shard->rows.columns = (uint32_t)traits[COLUMNS];
    shard->rows.dtype = (sm_dtype)traits[DTYPE];
    shard->rows.row_gap = (size_t)traits[ROW_GAP];
    return SM_OK;
}

sm_status sm_open_local_files(sm_importer *importer, bool willing, bool *opened)
{
    sm_rows *whole = &importer->imported->data.rows;
    sm_broadcast(importer->job, &willing, sizeof willing, 0);
    *opened = willing;
    if (!willing)
        return SM_OK;
    SM_TRY(share_paths(importer));
    SM_TRY(sm_expect_parts(importer));
    sm_format first_format = SM_UNKNOWN_FORMAT;
    for (size_t number = 0; *opened && number < importer->inputs->count; number++) {
        sm_shard shard;
        SM_TRY(agree_on_shard(importer, number, &shard));
        first_format = number == 0 ? shard.format : first_format;
        bool alike = shard.rows.dtype == whole->dtype && shard.rows.row_gap == whole->row_gap;
        *opened = shard.in_place && (alike || whole->count == 0 || shard.rows.count == 0);
        if (*opened)
            SM_TRY(sm_add_shard(importer, number, &shard));
    }
    if (*opened) {
        importer->format = first_format;
    } else {
        *whole = (sm_rows){0};
        sm_close_inputs(importer->inputs);
    }
    return SM_OK;
}

typedef struct sending {
    const sm_rows *rows;
    size_t capacity;
    void *buffer;
    sm_reader reader;
} sending;

/* A message of rows, and where it goes among the extents of the copy. */
typedef struct parcel {
    uint64_t extent;
    uint64_t at;
    uint64_t bytes; /* 0 after the last */
} parcel;

static void lay_out_sending(sm_plan *plan, void *state)
{
    sending *work = state;
    work->capacity = sm_stream_bytes(plan);
    if (plan->job->rank == 0)
        sm_take_reader(plan, 0, &work->reader, work->capacity);
    else
        work->buffer = sm_take(plan, "messages", work->capacity, 1);
}

static sm_status send_extent(sm_job *job, sending *work, size_t index)
{
    const sm_rows *rows = work->rows;
    sm_extent extent = sm_extent_of(rows, index);
    parcel parcel = {.extent = index};
    if (!sm_is_sparse(rows))
        parcel = (struct parcel){.at = rows->parts[index].first_row * sm_row_bytes(rows)};
    sm_reader_start(&work->reader, extent.array, 1, 0, extent.bytes);
    for (size_t count = 0;; parcel.at += count) {
        const void *data = NULL;
        SM_TRY(sm_reader_take(&work->reader, work->capacity, &data, &count));
        if (count == 0)
            return SM_OK;
        parcel.bytes = count;
        sm_broadcast(job, &parcel, sizeof parcel, 0);
        sm_broadcast(job, (void *)data, count, 0);
        SM_TRY(sm_progress(job, 0, 0));
    }
}

static sm_status receive(sm_job *job, const sending *work)
{
    for (;;) {
        parcel parcel;
        sm_broadcast(job, &parcel, sizeof parcel, 0);
        if (parcel.bytes == 0)
            return SM_OK;
        sm_broadcast(job, work->buffer, parcel.bytes, 0);
        SM_TRY(sm_channel_write(sm_thread_channel(job, 0),
                                sm_extent_of(work->rows, parcel.extent).array, parcel.at,
                                work->buffer, parcel.bytes));
    }
}

static sm_status transfer(sm_job *job, void *state)
{
    sending *work = state;
    int64_t capacity = (int64_t)work->capacity;
    sm_reduce(job, &capacity, 1, SM_MIN);
    work->capacity = (size_t)capacity;
    if (job->rank != 0)
        return receive(job, work);
    for (size_t index = 0; index < sm_extent_count(work->rows); index++)
        SM_TRY(send_extent(job, work, index));
    sm_broadcast(job, &(parcel){.bytes = 0}, sizeof(parcel), 0);
    return SM_OK;
}

/* Takes the figures of rank 0's import, whose pointers mean nothing here. */
static sm_status prepare_copy(sm_importer *importer, const sm_imported *sent)
{
    sm_job *job = importer->job;
    sm_imported *imported = importer->imported;
    sm_rows *rows = &imported->data.rows;
    bool sparse = sm_is_sparse(&sent->data.rows);
    imported->weighting = sent->weighting;
    imported->shape_unknown = sent->shape_unknown;
    imported->data.kind = sent->data.kind;
    *rows = sent->data.rows;
    rows->parts = NULL;
    if (job->settings.dry_run) {
        sm_imagine_rows(job, rows, &importer->part, sparse);
        return SM_OK;
    }
    sm_rows made;
    if (!sparse) {
        SM_TRY(sm_scratch_file(job, &made.values.file));
        sm_place_dense(rows, &importer->part, (sm_array){made.values.file, 0});
        return SM_OK;
    }
    SM_TRY(sm_create_sparse(job, rows->dtype, &made));
    rows->starts = made.starts;
    rows->indices = made.indices;
    rows->values = made.values;
    return SM_OK;
}

sm_status sm_send_rows(sm_importer *importer)
{
    sm_job *job = importer->job;
    sm_data *data = &importer->imported->data;
    sm_imported sent = *importer->imported;
    sm_broadcast(job, &sent, sizeof sent, 0);
    if (job->rank != 0)
        SM_TRY(prepare_copy(importer, &sent));
    const void *categorical = data->categorical;
    SM_TRY(share_memory(job, &categorical, categorical ? data->rows.columns * sizeof(bool) : 0));
    data->categorical = categorical;
    if (job->settings.dry_run)
        return SM_OK;
    sending work = {.rows = &data->rows};
    return sm_phase_run(job, &(sm_phase){.name = "send rows", lay_out_sending, transfer, &work});
}
