/* A job's one checkpoint: when to write it, and its file (doc/faults.md has the format). Rank 0
 * alone reads and writes it, inside a phase and on the job's own thread. */
#ifndef SM_ENGINE_CHECKPOINT_H
#define SM_ENGINE_CHECKPOINT_H

#include "engine/scan.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    SM_STATE_WORDS = 16
};

typedef enum sm_checkpoint_kind {
    SM_KMEANS_CHECKPOINT = 1,
    SM_GRAPH_CHECKPOINT = 2
} sm_checkpoint_kind;

/* What a checkpoint belongs to. The last two are fingerprints. */
typedef struct sm_identity {
    uint64_t kind;
    uint64_t input;
    uint64_t options;
} sm_identity;

typedef struct sm_checkpoint_head {
    char magic[8];
    uint64_t version;
    sm_identity identity;
    uint64_t state[SM_STATE_WORDS];
    uint64_t body_bytes;
    uint64_t body_checksum;
    uint64_t checksum; /* of what stands before it */
} sm_checkpoint_head;

/* While it is written or read. The body goes by in order, in pieces of any size. */
typedef struct sm_checkpoint {
    sm_job *job;
    const sm_file *file;
    sm_checkpoint_head head;
    uint64_t at;
    XXH64_state_t checksum;
} sm_checkpoint;

/* The fingerprint of rows is that of their shape plus those of their batches, however cut. */
uint64_t sm_shape_fingerprint(const sm_rows *rows);
uint64_t sm_batch_fingerprint(const sm_rows *rows, const sm_batch *batch);

/* A chance to save about `bytes`, on all ranks together. They call `save` if it is due, or if any
 * of them is cancelled, and then the job fails. Otherwise, with `another_follows`, a cancellation
 * waits for that next chance. */
sm_status sm_offer_checkpoint(sm_job *job, uint64_t bytes, bool another_follows,
                              sm_status (*save)(void *state), void *state);

sm_status sm_checkpoint_create(sm_job *job, sm_checkpoint *checkpoint);
sm_status sm_checkpoint_write(sm_checkpoint *checkpoint, const void *data, size_t bytes);

/* Replaces the earlier checkpoint. `state` has at most SM_STATE_WORDS. */
sm_status sm_checkpoint_commit(sm_checkpoint *checkpoint, sm_identity identity, const void *state,
                               size_t state_bytes);

/* On rank 0. The file is NULL if there is none. */
sm_status sm_find_checkpoint(sm_job *job, const sm_file **file);

/* On all ranks together, which all get the head. If there is no checkpoint, that is zeroed, and a
 * note says so. One of another identity is refused; `options` names those that count. */
sm_status sm_checkpoint_open(sm_job *job, sm_checkpoint *checkpoint, sm_window *window,
                             sm_identity identity, const char *options);
sm_status sm_checkpoint_read(sm_checkpoint *checkpoint, sm_window *window, void *data,
                             size_t bytes);

/* Only now is the body known to be sound. */
sm_status sm_checkpoint_close(sm_checkpoint *checkpoint);

/* Fails with "cannot resume", the cause, and how to start again. */
__attribute__((format(printf, 2, 3))) sm_status sm_cannot_resume(sm_job *job, const char *format,
                                                                 ...);

/* The same, for content that no run can have saved. */
sm_status sm_checkpoint_damaged(sm_job *job);

#endif
