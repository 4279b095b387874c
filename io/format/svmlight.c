/* SVMlight and LIBSVM files: a line for each row, with labels that are ignored, perhaps a query id,
 * pairs of index:value, and perhaps a comment. */
#include "io/format/entries.h"

/* One number, or several between commas. */
static sm_status check_labels(const sm_words *words, sm_word word)
{
    const char *end = word.text + word.length;
    for (const char *at = word.text; at < end; at++) {
        double label = 0;
        at = sm_scan_real(at, end, '.', &label);
        if (!at || (at < end && *at != ','))
            return sm_fail_word(words, word, "a numeric label");
    }
    return SM_OK;
}

static sm_status read_pair(sm_entries *entries, const sm_words *words, sm_word word)
{
    const char *colon = memchr(word.text, ':', word.length);
    if (!colon)
        return sm_fail_word(words, word, "index:value");
    sm_word left = {word.text, (size_t)(colon - word.text)};
    sm_word right = {colon + 1, word.length - left.length - 1};
    if (left.length == 3 && memcmp(left.text, "qid", 3) == 0)
        return SM_OK;
    uint64_t index = 0;
    double value = 0;
    SM_TRY(sm_word_integer(words, left, "an index", 0, SM_MOST_COLUMNS - 1, &index));
    SM_TRY(sm_word_real(words, right, &value));
    entries->uses_index_zero |= index == 0;
    if (index >= entries->columns)
        entries->columns = index + 1;
    return entries->add(entries->context, entries->rows, (uint32_t)index, value);
}

static sm_status read_row(sm_entries *entries, sm_words *words)
{
    const char *comment = memchr(words->next, '#', (size_t)(words->end - words->next));
    words->end = comment ? comment : words->end;
    sm_word first = sm_next_word(words);
    bool labelled = !memchr(first.text, ':', first.length);
    SM_TRY(labelled ? check_labels(words, first) : read_pair(entries, words, first));
    while (sm_words_left(words))
        SM_TRY(read_pair(entries, words, sm_next_word(words)));
    entries->rows++;
    return SM_OK;
}

sm_status sm_read_svmlight(sm_entries *entries)
{
    while (entries->add) {
        sm_words words;
        SM_TRY(sm_next_words(entries->source, "#", false, &words));
        if (!words.next)
            break;
        SM_TRY(read_row(entries, &words));
    }
    return SM_OK;
}
