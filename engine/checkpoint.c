#include "engine/checkpoint.h"

#include "engine/arithmetic.h"
#include "io/descriptor.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define MAGIC "STARMEAN"
#define DRAFT_NAME SM_SCRATCH_PREFIX SM_CHECKPOINT_NAME

enum {
    VERSION = 2, /* 1 has the same form, but its readers know no shares of the sparse join */
    FIRST_SECONDS = 3,
    LEAST_SECONDS_BETWEEN = 2,
    WORK_PER_SAVE = 50,                  /* so saving takes 2% of the time */
    ASSUMED_BYTES_PER_SECOND = 200000000 /* of a disk, since a save may be larger than the last */
};

uint64_t sm_shape_fingerprint(const sm_rows *rows)
{
    uint64_t shape[] = {rows->count, rows->columns, rows->dtype, sm_is_sparse(rows)};
    return XXH3_64bits(shape, sizeof shape);
}

uint64_t sm_batch_fingerprint(const sm_rows *rows, const sm_batch *batch)
{
    size_t value_bytes = sm_dtype_bytes(rows->dtype);
    uint64_t sum = 0;
    for (size_t index = 0; index < batch->count; index++) {
        sm_row row = sm_batch_row(rows, batch, index);
        uint64_t hash = XXH3_64bits(row.values, row.length * value_bytes);
        if (row.indices)
            hash = sm_random(hash, XXH3_64bits(row.indices, row.length * sizeof *row.indices));
        sum += sm_random(hash, batch->first + index);
    }
    return sum;
}

/* The ranks act on the most urgent of their verdicts. */
typedef enum verdict {
    TOO_EARLY,
    NOT_YET,
    DUE,
    CANCELLED
} verdict;

static verdict judge(const sm_job *job, uint64_t bytes, double now)
{
    const sm_saving *saving = &job->saving;
    if (saving->cancelled)
        return CANCELLED;
    if (job->settings.checkpoints.at_every_chance)
        return DUE;
    if (job->rank != 0 || now - saving->opened < FIRST_SECONDS)
        return TOO_EARLY;
    double cost = fmax(saving->seconds, (double)bytes / ASSUMED_BYTES_PER_SECOND);
    return now - saving->ended >= fmax(LEAST_SECONDS_BETWEEN, WORK_PER_SAVE * cost) ? DUE : NOT_YET;
}

sm_status sm_offer_checkpoint(sm_job *job, uint64_t bytes, bool another_follows,
                              sm_status (*save)(void *state), void *state)
{
    sm_saving *saving = &job->saving;
    if (!job->settings.checkpoints.enabled)
        return SM_OK;
    if (saving->behind) /* a cancellation may have come since the last report */
        SM_TRY(sm_progress(job, 0, 0));
    verdict agreed = (verdict)sm_agree(job, judge(job, bytes, sm_seconds()), SM_MAX);
    saving->behind = agreed >= DUE || (agreed == NOT_YET && another_follows);
    if (agreed < DUE)
        return SM_OK;
    double began = sm_seconds();
    SM_TRY(save(state));
    /* No rank may end the group while rank 0 is writing. */
    bool cancelled = sm_agree(job, saving->cancelled, SM_MAX);
    saving->ended = sm_seconds();
    saving->seconds = saving->ended - began;
    saving->count++;
    saving->all_seconds += saving->seconds;
    saving->behind = false;
    return cancelled ? sm_cancel(job) : SM_OK;
}

static void start(sm_job *job, sm_checkpoint *checkpoint)
{
    *checkpoint = (sm_checkpoint){.job = job};
    XXH64_reset(&checkpoint->checksum, 0);
}

static sm_array body_of(const sm_checkpoint *checkpoint)
{
    return (sm_array){checkpoint->file, sizeof checkpoint->head};
}

static uint64_t checksum_of(const sm_checkpoint_head *head)
{
    return XXH64(head, offsetof(sm_checkpoint_head, checksum), 0);
}

static sm_status check_volume(sm_job *job)
{
    const sm_volume *volume = job->settings.checkpoints.volume;
    if (volume && volume->open && volume->rename)
        return SM_OK;
    return sm_fail(job->error, SM_WRONG_CALL, "checkpoints need a volume that opens and renames");
}

sm_status sm_checkpoint_create(sm_job *job, sm_checkpoint *checkpoint)
{
    start(job, checkpoint);
    SM_TRY(check_volume(job));
    return sm_volume_file(job, job->settings.checkpoints.volume, DRAFT_NAME, &checkpoint->file);
}

sm_status sm_checkpoint_write(sm_checkpoint *checkpoint, const void *data, size_t bytes)
{
    XXH64_update(&checkpoint->checksum, data, bytes);
    checkpoint->at += bytes;
    return sm_channel_write(sm_thread_channel(checkpoint->job, 0), body_of(checkpoint),
                            checkpoint->at - bytes, data, bytes);
}

sm_status sm_checkpoint_commit(sm_checkpoint *checkpoint, sm_identity identity, const void *state,
                               size_t state_bytes)
{
    sm_job *job = checkpoint->job;
    sm_volume *volume = job->settings.checkpoints.volume;
    sm_checkpoint_head head = {.version = VERSION,
                               .identity = identity,
                               .body_bytes = checkpoint->at,
                               .body_checksum = XXH64_digest(&checkpoint->checksum)};
    assert(state_bytes <= sizeof head.state);
    memcpy(head.magic, MAGIC, sizeof head.magic);
    memcpy(head.state, state, state_bytes);
    head.checksum = checksum_of(&head);
    SM_TRY(sm_channel_write(sm_thread_channel(job, 0), (sm_array){checkpoint->file, 0}, 0, &head,
                            sizeof head));
    SM_TRY(sm_close_file(job, checkpoint->file));
    int code = volume->rename(volume, DRAFT_NAME, SM_CHECKPOINT_NAME);
    return code < 0 ? sm_fail_io(job->error, SM_CHECKPOINT_NAME, "replace", code) : SM_OK;
}

sm_status sm_cannot_resume(sm_job *job, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    return sm_fail(job->error, SM_BAD_INPUT,
                   "cannot resume: %s; to start again, use --force in place of --resume", cause);
}

sm_status sm_checkpoint_damaged(sm_job *job)
{
    return sm_cannot_resume(job, "the checkpoint is damaged");
}

sm_status sm_find_checkpoint(sm_job *job, const sm_file **file)
{
    SM_TRY(check_volume(job));
    return sm_existing_file(job, job->settings.checkpoints.volume, SM_CHECKPOINT_NAME, file);
}

static sm_status read_head(sm_job *job, sm_checkpoint *checkpoint, sm_window *window)
{
    sm_checkpoint_head *head = &checkpoint->head;
    SM_TRY(sm_find_checkpoint(job, &checkpoint->file));
    if (!checkpoint->file)
        return SM_OK;
    if (checkpoint->file->size < sizeof *head)
        return sm_checkpoint_damaged(job);
    SM_TRY(sm_window_copy(window, (sm_array){checkpoint->file, 0}, 0, head, sizeof *head));
    if (memcmp(head->magic, MAGIC, sizeof head->magic) != 0 || head->checksum != checksum_of(head))
        return sm_checkpoint_damaged(job);
    if (head->version > VERSION)
        return sm_cannot_resume(job, "a later release of starmeans wrote the checkpoint");
    return checkpoint->file->size - sizeof *head == head->body_bytes ? SM_OK
                                                                     : sm_checkpoint_damaged(job);
}

sm_status sm_checkpoint_open(sm_job *job, sm_checkpoint *checkpoint, sm_window *window,
                             sm_identity identity, const char *options)
{
    const sm_identity *saved = &checkpoint->head.identity;
    start(job, checkpoint);
    if (job->rank == 0)
        SM_TRY(read_head(job, checkpoint, window));
    sm_broadcast(job, &checkpoint->head, sizeof checkpoint->head, 0);
    if (!checkpoint->head.version)
        sm_note(job, "there is no checkpoint, so the job starts again");
    else if (saved->kind != identity.kind)
        return sm_cannot_resume(job, "the checkpoint belongs to another command");
    else if (saved->input != identity.input)
        return sm_cannot_resume(job, "the input, or the way in which it is read, has changed since "
                                     "the checkpoint");
    else if (saved->options != identity.options)
        return sm_cannot_resume(job, "the checkpoint was made with another %s", options);
    return SM_OK;
}

sm_status sm_checkpoint_read(sm_checkpoint *checkpoint, sm_window *window, void *data, size_t bytes)
{
    if (bytes > checkpoint->head.body_bytes - checkpoint->at)
        return sm_checkpoint_damaged(checkpoint->job);
    SM_TRY(sm_window_copy(window, body_of(checkpoint), checkpoint->at, data, bytes));
    XXH64_update(&checkpoint->checksum, data, bytes);
    checkpoint->at += bytes;
    return SM_OK;
}

sm_status sm_checkpoint_close(sm_checkpoint *checkpoint)
{
    if (XXH64_digest(&checkpoint->checksum) != checkpoint->head.body_checksum)
        return sm_checkpoint_damaged(checkpoint->job);
    return sm_close_file(checkpoint->job, checkpoint->file);
}
