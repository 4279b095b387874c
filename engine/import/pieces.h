/* Reads the lines of a textual matrix on all threads, a piece at a time. A piece is read ahead of
 * its turn, and so without knowing its line or its row. One that fails is read again when its turn
 * comes, so that the message does not depend on the threads. */
#ifndef SM_ENGINE_IMPORT_PIECES_H
#define SM_ENGINE_IMPORT_PIECES_H

#include "engine/plan.h"
#include "io/format/entries.h"

typedef struct sm_pieces {
    struct sm_piece *trays;
    size_t bytes; /* of text in a piece */
} sm_pieces;

/* For a phase with at most sm_conveyor_threads. */
void sm_take_pieces(sm_plan *plan, sm_pieces *pieces, const sm_source *source);

/* Reads all that follows a file's header. It lends the file its lists, and drains them in order, on
 * thread 0. */
sm_status sm_read_pieces(sm_job *job, const sm_pieces *pieces, sm_entries *file);

#endif
