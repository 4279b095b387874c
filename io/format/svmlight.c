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

static sm_status list_pair(sm_entries *entries, uint64_t index, double value)
{
    entries->uses_index_zero |= index == 0;
    if (index >= entries->columns)
        entries->columns = index + 1;
    return sm_list_entry(entries, entries->lines, index, value);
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
    return list_pair(entries, index, value);
}

/* The usual pair is read in one sweep. */
static sm_status read_next_pair(sm_entries *entries, sm_words *words)
{
    uint64_t index = 0;
    double value = 0;
    const char *colon = sm_scan_integer_at(words, words->next, &index);
    if (colon && colon < words->end && *colon == ':' && index < SM_MOST_COLUMNS &&
        sm_pass_word(words, sm_scan_finite_at(words, colon + 1, &value)))
        return list_pair(entries, index, value);
    return read_pair(entries, words, sm_next_word(words));
}

static sm_status read_row(sm_entries *entries, sm_words *words)
{
    sm_drop_comment(words);
    sm_word first = sm_next_word(words);
    bool labelled = !memchr(first.text, ':', first.length);
    SM_TRY(labelled ? check_labels(words, first) : read_pair(entries, words, first));
    while (sm_words_left(words))
        SM_TRY(read_next_pair(entries, words));
    return SM_OK;
}

sm_status sm_begin_svmlight(sm_entries *entries)
{
    entries->read_line = read_row;
    entries->comments = "#";
    entries->row_a_line = entries->settled = true;
    return SM_OK;
}
