/* CLUTO's matrices. The first line holds the rows, the columns and, if the matrix is sparse, the
 * entries. Then each row has a line: all its values, or pairs of a column from 1 and a value. */
#include "io/format/entries.h"

static sm_status read_pairs(sm_entries *entries, sm_words *words)
{
    for (; sm_words_left(words); entries->found++) {
        uint64_t column = 0;
        double value = 0;
        SM_TRY(sm_next_integer(words, "a column", 1, entries->columns, &column));
        SM_TRY(sm_next_real(words, &value));
        SM_TRY(sm_list_entry(entries, entries->lines, column - 1, value));
    }
    return SM_OK;
}

sm_status sm_begin_cluto(sm_entries *entries)
{
    sm_words words;
    entries->comments = "%";
    entries->has_header = entries->row_a_line = entries->settled = true;
    SM_TRY(sm_next_words(entries->source, entries->comments, false, &words));
    SM_TRY(sm_next_integer(&words, "a count of rows", 0, SM_MOST_SPARSE_ROWS, &entries->rows));
    SM_TRY(sm_next_integer(&words, "a count of columns", 1, SM_MOST_COLUMNS, &entries->columns));
    entries->dense = !sm_words_left(&words);
    entries->blank_rows = !entries->dense;
    entries->read_line = entries->dense ? sm_read_dense_line : read_pairs;
    entries->count = entries->rows * entries->columns;
    if (!entries->dense)
        SM_TRY(sm_next_integer(&words, "a count of entries", 0, INT64_MAX, &entries->count));
    return sm_end_of_line(&words);
}
