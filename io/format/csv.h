/* Reads the rows of tables as spreadsheets, R and pandas save them: it finds the delimiter, skips
 * titles and blank rows, and tells a header from a first row. One reader serves all the files of a
 * data set, which must have the same columns. The caller supplies the memory. */
#ifndef SM_IO_FORMAT_CSV_H
#define SM_IO_FORMAT_CSV_H

#include "io/format/csv_record.h"
#include "io/format/source.h"

enum {
    SM_MOST_COLUMNS = 1 << 20
};

#define SM_NO_COLUMN UINT32_MAX

typedef enum sm_header {
    SM_DETECT_HEADER,
    SM_WITH_HEADER,
    SM_WITHOUT_HEADER
} sm_header;

typedef struct sm_csv_options {
    bool tabs; /* otherwise the delimiter is detected */
    sm_header header;
    bool exact_cells;    /* keep the spaces around cells, unless the file pads its delimiters */
    const char *heading; /* optional: a column that the user named, which gives the header away */
} sm_csv_options;

typedef struct sm_csv {
    sm_record row;      /* the current one; it has at least `columns` cells */
    sm_record headings; /* of the first file; no cells if it has no header */
    uint32_t columns;
    bool row_names; /* as R writes them: the first column has no heading */
    uint64_t line;  /* on which the current row begins */

    sm_source *source;
    sm_dialect dialect;
    sm_csv_cursor cursor;
    uint64_t title_lines; /* skipped in the current file */
    uint64_t blank_rows;  /* skipped in all files, counting only those with delimiters */
    const char *doubt;    /* why the first line may have been mistaken; or NULL */
} sm_csv;

/* Begins a file at the start of `source`, which is text, and stops before its first row. An empty
 * file has no rows, and leaves `columns` as it was: 0 at first. */
sm_status sm_csv_open(sm_csv *csv, sm_source *source, const sm_csv_options *options);

/* Reads the next row into csv->row, unless there is no `more`. */
sm_status sm_csv_next(sm_csv *csv, bool *more);

/* Empty if the column has none. */
sm_cell sm_csv_heading(const sm_csv *csv, uint32_t column);

/* The column with this heading, or else with this number. `option` is for the message. */
sm_status sm_csv_find_column(const sm_csv *csv, const char *option, const char *name, size_t length,
                             uint32_t *column);

#endif
