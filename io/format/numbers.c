/* Rows of numbers between spaces, as numpy.savetxt writes them, with comments after '#'. */
#include "io/format/entries.h"

static sm_status read_row(sm_entries *entries, sm_words *words)
{
    sm_drop_comment(words);
    entries->settled = true;
    return sm_read_dense_line(entries, words);
}

sm_status sm_begin_numbers(sm_entries *entries)
{
    entries->read_line = read_row;
    entries->comments = "#";
    entries->row_a_line = entries->dense = true;
    return SM_OK;
}
