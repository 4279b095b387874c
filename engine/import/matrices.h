/* The importers of matrices, and their steps. All run between phases, unless they say otherwise. */
#ifndef SM_ENGINE_IMPORT_MATRICES_H
#define SM_ENGINE_IMPORT_MATRICES_H

#include "engine/import/inputs.h"
#include "engine/import/store.h"
#include "io/format/npz.h"

/* Matrix Market, svmlight, CLUTO, edges and numbers. */
sm_status sm_import_entries(sm_importer *importer);

/* All binary formats, which may be mixed. */
sm_status sm_import_binary(sm_importer *importer);

/* The rows of one binary file. It must stay at its address. */
typedef struct sm_shard {
    sm_rows rows;
    sm_part part;
    bool in_place;
    sm_format format;
} sm_shard;

/* With `only_in_place`, any other file is left unread, whatever its format. */
sm_status sm_read_shard(sm_importer *importer, size_t number, bool only_in_place, sm_shard *shard);

/* Adds input `number` to the imported rows. */
sm_status sm_add_shard(sm_importer *importer, size_t number, const sm_shard *shard);

sm_status sm_import_sparse_npz(sm_job *job, const sm_npz *npz, sm_rows *rows);

/* Sorts the entries of each row where they lie. It gives up, with `tidy` false, on rows that need
 * more than that: an entry that is repeated, zero or out of range, or a row too long for memory. */
sm_status sm_tidy_rows(sm_job *job, const sm_rows *rows, bool *tidy);

/* Replaces the values of a shard, which are in Fortran's order, by its rows. `whole` is as for
 * sm_start_dense. */
sm_status sm_transpose_shard(const sm_importer *importer, const sm_dense_header *header, bool whole,
                             sm_shard *shard);

#endif
