/* CLUTO's matrices. The first line holds the rows, the columns and, if the matrix is sparse, the
 * entries. Then each row has a line: all its values, or pairs of a column from 1 and a value. */
#include "io/format/entries.h"

#include <inttypes.h>

static sm_status read_header(sm_entries *entries)
{
    sm_words words;
    SM_TRY(sm_next_words(entries->source, "%", false, &words));
    SM_TRY(sm_next_integer(&words, "a count of rows", 0, SM_MOST_SPARSE_ROWS, &entries->rows));
    SM_TRY(sm_next_integer(&words, "a count of columns", 1, SM_MOST_COLUMNS, &entries->columns));
    entries->dense = !sm_words_left(&words);
    entries->count = entries->rows * entries->columns;
    if (!entries->dense)
        SM_TRY(sm_next_integer(&words, "a count of entries", 0, INT64_MAX, &entries->count));
    return sm_end_of_line(&words);
}

static sm_status read_pairs(sm_entries *entries, sm_words *words, uint64_t row, uint64_t *count)
{
    for (; sm_words_left(words); ++*count) {
        uint64_t column = 0;
        double value = 0;
        SM_TRY(sm_next_integer(words, "a column", 1, entries->columns, &column));
        SM_TRY(sm_next_real(words, &value));
        SM_TRY(entries->add(entries->context, row, (uint32_t)(column - 1), value));
    }
    return SM_OK;
}

sm_status sm_read_cluto(sm_entries *entries)
{
    sm_source *source = entries->source;
    SM_TRY(read_header(entries));
    if (!entries->add)
        return SM_OK;
    uint64_t count = 0;
    for (uint64_t row = 0; row < entries->rows; row++) {
        sm_words words;
        SM_TRY(sm_next_words(source, "%", !entries->dense, &words));
        if (!words.next)
            return sm_fail_cut_short(source, row, entries->rows, "rows");
        SM_TRY(entries->dense ? sm_read_dense_line(entries, &words, row)
                              : read_pairs(entries, &words, row, &count));
    }
    SM_TRY(sm_end_of_entries(source, "%"));
    if (entries->dense || count == entries->count)
        return SM_OK;
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: the file has %" PRIu64 " entries, but its header declares %" PRIu64,
                   source->name, count, entries->count);
}
