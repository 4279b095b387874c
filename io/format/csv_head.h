/* Works out from its first records how a table was saved: the delimiter, the titles above it, and
 * whether it has a header. It only judges; the reader reports what is wrong. */
#ifndef SM_IO_FORMAT_CSV_HEAD_H
#define SM_IO_FORMAT_CSV_HEAD_H

#include "io/format/csv_commas.h"
#include "io/format/csv_first_line.h"

typedef enum sm_header {
    SM_DETECT_HEADER,
    SM_WITH_HEADER,
    SM_WITHOUT_HEADER
} sm_header;

typedef struct sm_csv_options {
    bool tabs; /* otherwise the delimiter is detected */
    sm_header header;
    bool one_column;     /* is expected */
    sm_lone_comma comma; /* as far as the caller knows */
    bool exact_cells;    /* keep the spaces around cells, unless the file pads its delimiters */
    const char *heading; /* optional: a column that the user named, which gives the header away */
    const char *names;   /* the headings to expect, each ended by a zero */
    uint32_t name_count;
} sm_csv_options;

typedef struct sm_csv_head {
    uint32_t records; /* that were judged, blank ones aside */
    sm_parsed ending; /* SM_RECORD if no more were wanted */
    sm_dialect dialect;
    uint32_t titles;
    uint32_t columns;
    bool row_names;
    sm_lone_comma comma;
    sm_first_line first_line;
    bool second_header; /* may follow the first */
} sm_csv_head;

/* Judges the bytes under the cursor, and overwrites `record`. A `delimiter` of 0 is unknown. */
sm_csv_head sm_judge_head(sm_csv_cursor cursor, char delimiter, const sm_csv_options *options,
                          sm_record *record);

#endif
