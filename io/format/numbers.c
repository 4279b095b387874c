/* Rows of numbers between spaces, as numpy.savetxt writes them, with comments after '#'. */
#include "io/format/entries.h"

sm_status sm_read_numbers(sm_entries *entries)
{
    entries->dense = true;
    while (entries->add) {
        sm_words words;
        SM_TRY(sm_next_words(entries->source, "#", false, &words));
        if (!words.next)
            break;
        const char *comment = memchr(words.next, '#', (size_t)(words.end - words.next));
        words.end = comment ? comment : words.end;
        SM_TRY(sm_read_dense_line(entries, &words, entries->rows++));
    }
    return SM_OK;
}
