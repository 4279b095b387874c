/* Reads the rows of tables as spreadsheets, R and pandas save them: it finds the delimiter, skips
 * titles and blank rows, and tells a header from a first row. One reader serves all the files of a
 * data set, which must have the same columns. The caller supplies the memory. */
#ifndef SM_IO_FORMAT_CSV_H
#define SM_IO_FORMAT_CSV_H

#include "io/format/csv_head.h"
#include "io/format/source.h"

#include <inttypes.h>

#define SM_NO_COLUMN UINT32_MAX
#define SM_UNNAMED "Unnamed: " /* and its number, as pandas calls a column with no heading */

enum {
    SM_LEAST_JUDGED_RECORDS = 3, /* these must fit the source's buffer together */
    SM_BUCKET_COLUMNS = 8
};

/* Fails with the file and the line of the current row, which the format continues. */
#define sm_csv_fail(csv, format, ...)                                                              \
    sm_fail((csv)->source->error, SM_BAD_INPUT, "%s: line %" PRIu64 format, (csv)->source->name,   \
            (csv)->line, __VA_ARGS__)

/* Chains of the columns whose headings hash alike. */
typedef struct sm_heading_index {
    uint32_t *buckets; /* one for each SM_BUCKET_COLUMNS columns, and one more */
    uint32_t *links;   /* for each column */
} sm_heading_index;

typedef struct sm_csv {
    sm_record row;          /* the current one; it has at least `columns` cells */
    sm_record headings;     /* of the first file; no cells if it has no header */
    sm_heading_index index; /* optional */
    uint32_t columns;
    bool row_names; /* as R writes them: the first column has no heading */
    uint64_t line;  /* on which the current row begins */

    sm_source *source;
    sm_dialect dialect;
    sm_csv_cursor cursor;
    uint64_t title_lines; /* skipped in the current file */
    uint64_t blank_rows;  /* skipped in all files, counting only those with delimiters */
    bool doubtful;        /* whether the first file has a header was a close call */
    bool doubtful_commas; /* lines such as 1,5 were taken as two columns */
} sm_csv;

/* Begins a file at the start of `source`, which is text, and stops before its first row. An empty
 * file has no rows, and leaves `columns` as it was: 0 at first. */
sm_status sm_csv_open(sm_csv *csv, sm_source *source, const sm_csv_options *options);

/* Reads the next row into csv->row, unless there is no `more`. */
sm_status sm_csv_next(sm_csv *csv, bool *more);

/* Brings at least `least` bytes under csv->cursor, if the source can. A caller may parse them
 * itself, and move the cursor past whole records. */
sm_status sm_csv_fill(sm_csv *csv, size_t least);

/* True if a record is a row of this table, and not a blank one or one of another width. */
bool sm_csv_is_row(const sm_csv *csv, const sm_record *record);

/* Fails unless this cell of the current row is UTF-8. */
sm_status sm_csv_check_text(const sm_csv *csv, uint32_t column);

/* Trimmed, and empty if the column has none. */
sm_cell sm_csv_heading(const sm_csv *csv, uint32_t column);

/* Speeds up the searches below, for a caller that makes one for each of many columns. */
void sm_csv_index(sm_csv *csv, sm_heading_index index);

/* The first column from `start` on, and then around, with this heading, or failing that with it in
 * another case; or SM_NO_COLUMN. */
uint32_t sm_csv_search(const sm_csv *csv, sm_cell heading, uint32_t start);

/* The column with this heading, or else with this number, which may follow SM_UNNAMED. `option` is
 * for the message. */
sm_status sm_csv_find_column(const sm_csv *csv, const char *option, const char *name, size_t length,
                             uint32_t *column);

#endif
