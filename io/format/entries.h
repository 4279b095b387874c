/* Matrices written as text: perhaps a header, and then lines of entries. Those are listed in the
 * order of the file, in memory that the caller supplies. Errors give the file and the line. */
#ifndef SM_IO_FORMAT_ENTRIES_H
#define SM_IO_FORMAT_ENTRIES_H

#include "io/format/words.h"

#define SM_MOST_COLUMNS ((uint64_t)INT32_MAX)
#define SM_MOST_SPARSE_ROWS ((uint64_t)UINT32_MAX)

typedef struct sm_entry {
    uint64_t place; /* row * 2^32 + column, both from 0 */
    double value;
} sm_entry;

typedef enum sm_symmetry {
    SM_GENERAL,
    SM_SYMMETRIC,
    SM_SKEW
} sm_symmetry;

/* How the lines of Matrix Market and of edge lists give a row, a column and perhaps a value. */
typedef struct sm_triplet_form {
    size_t fields;  /* 2 where every value is 1 */
    char delimiter; /* the usual one; 0 if the lines are not known to be triplets */
    unsigned first; /* the number of the first row and column */
    uint64_t most_rows;
    uint64_t most_columns;
    sm_symmetry symmetry;
} sm_triplet_form;

typedef struct sm_entries sm_entries;
struct sm_entries {
    sm_source *source;
    sm_entry *list;
    size_t capacity;
    size_t listed;
    sm_status (*drain)(sm_entries *entries); /* empties a full list */
    void *context;
    uint64_t row_limit; /* of an edge list, or 0 */

    /* The format sets all the rest. */
    sm_status (*read_line)(sm_entries *entries, sm_words *words);
    const char *comments; /* the characters that can begin one */
    bool blank_rows;      /* a blank line is a row */
    bool row_a_line;
    bool settled; /* a line can now be read without those before it */
    bool dense;
    bool has_header; /* which declares the shape, and the count of entries */
    uint64_t rows;
    uint64_t columns;
    uint64_t count;

    uint64_t lines;       /* so far, of those with entries */
    uint64_t found;       /* the entries of a sparse CLUTO matrix so far */
    bool uses_index_zero; /* svmlight, whose indices are listed as they are written */
    sm_triplet_form triplets;
    uint64_t next_row; /* of a Matrix Market array */
    uint64_t next_column;
};

/* Each reads the header, if its format has one. */
sm_status sm_begin_matrix_market(sm_entries *entries);
sm_status sm_begin_svmlight(sm_entries *entries);
sm_status sm_begin_cluto(sm_entries *entries);
sm_status sm_begin_numbers(sm_entries *entries);

/* Lists each line once, as it stands. The rows and columns are those that the lines mention. */
sm_status sm_begin_edges(sm_entries *entries);

/* Reads the source's next line of entries, if it has one; or all that it has. */
sm_status sm_read_entry_line(sm_entries *entries);
sm_status sm_read_entries(sm_entries *entries);

/* After the last line: fails if the header declares more. */
sm_status sm_end_entries(const sm_entries *entries);

/* Once a file is settled, a copy of it can read a piece from further on, on any thread, with its
 * `lines` and `found` set to 0. When the file reaches that piece, this takes in what the copy has
 * learned, and puts its list in the right rows. False if the piece has more lines than may follow.
 */
bool sm_join_entries(sm_entries *entries, sm_entries *piece);

/* "... ends after `found` of the `declared` `things`". */
sm_status sm_fail_cut_short(const sm_source *source, uint64_t found, uint64_t declared,
                            const char *things);

/* What the formats share. */

static inline sm_status sm_list_entry(sm_entries *entries, uint64_t row, uint64_t column,
                                      double value)
{
    if (entries->listed == entries->capacity)
        SM_TRY(entries->drain(entries));
    entries->list[entries->listed++] = (sm_entry){row << 32 | column, value};
    return SM_OK;
}

/* Lists the mirror image too, if there is a symmetry. */
sm_status sm_list_triplet(sm_entries *entries, sm_triplet triplet);

/* Reads all numbers of a line as a row, which must have entries->columns of them unless that is 0
 * yet. */
sm_status sm_read_dense_line(sm_entries *entries, sm_words *words);

#endif
