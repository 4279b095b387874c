/* The phases that write the result tables, and what they share. */
#ifndef SM_ENGINE_OUTPUT_SHEET_H
#define SM_ENGINE_OUTPUT_SHEET_H

#include "engine/output/arrays.h"
#include "engine/output/gather.h"
#include "engine/output/output.h"
#include "engine/scan.h"
#include "io/format/csv_writer.h"

enum {
    SM_TOP_TERMS = 8
};

/* A row in a cluster. */
typedef struct sm_member {
    uint64_t order; /* the row or the cluster, whichever the list is sorted by */
    uint64_t other;
} sm_member;

/* A cluster has SM_TOP_TERMS of these, the greatest first: the bits of a positive float score,
 * above the complement of a column. Unused ones are 0, and so name no column. */
typedef uint64_t sm_top_term;

typedef enum sm_sheet_action {
    SM_MEASURE_PHASES,
    SM_DESCRIBE_PHASES,
    SM_RUN_PHASES
} sm_sheet_action;

typedef struct sm_sheet {
    sm_job *job;
    const sm_data *data;
    const sm_outcome *outcome;
    sm_sheet_action action;
    size_t floor;
    bool ids;
    bool texts;
    bool means;
    bool terms;

    /* Scratch files, which one phase leaves for the next. */
    sm_array members; /* star's by row, for means; k-means' by cluster, for terms */
    uint64_t member_count;
    sm_array digests; /* for each cluster: the mean of each column, or its top terms */
} sm_sheet;

/* Each makes a phase, and takes the sheet's action on it. */
sm_status sm_write_clusters(sm_sheet *sheet);
sm_status sm_write_labels(sm_sheet *sheet);
sm_status sm_list_members(sm_sheet *sheet);
sm_status sm_find_means(sm_sheet *sheet);
sm_status sm_find_terms(sm_sheet *sheet);
sm_status sm_write_overview(sm_sheet *sheet);

sm_status sm_sheet_phase(sm_sheet *sheet, sm_phase phase);

/* Reads the rows' clusters: from the sheet's list if it has one, and otherwise from the outcome,
 * by cluster for star and by row for k-means. */
typedef struct sm_member_reader {
    const sm_sheet *sheet;
    sm_reader reader;
    bool listed;
    uint64_t next_row;
    uint64_t row;
    uint64_t cluster; /* both are SM_NO_ROW at the end */
} sm_member_reader;

/* Stops at the first member. */
sm_status sm_members_start(sm_member_reader *members, const sm_sheet *sheet);
sm_status sm_members_advance(sm_member_reader *members);

/* Keys for a gather: the rows of a member reader. */
sm_key_source sm_member_rows;

/* Writes the next string of a gather as a cell. */
sm_status sm_write_gathered(sm_writer *writer, sm_gather *gather);

/* Every cell is written with a comma after it. This makes the last one end the line. */
static inline void sm_end_line(sm_writer *writer)
{
    writer->buffer[writer->used - 1] = '\n';
}

/* Notices a failed write or a cancelled job, once in many steps. */
static inline sm_status sm_keep_going(sm_job *job, uint64_t step)
{
    return step % 65536 ? SM_OK : sm_progress(job, 0, 0);
}

#endif
