/* NIST's Matrix Market exchange format: a banner, comments, the sizes, and then a line for each
 * entry. An array lists its values column by column. A symmetric matrix lists one triangle. */
#include "io/format/entries.h"

#include <inttypes.h>
#include <strings.h>

static bool is(sm_word word, const char *keyword)
{
    return word.length == strlen(keyword) && strncasecmp(word.text, keyword, word.length) == 0;
}

static sm_status read_field(sm_entries *entries, sm_words *words)
{
    sm_word word = sm_next_word(words);
    if (is(word, "complex"))
        return sm_fail(entries->source->error, SM_BAD_INPUT,
                       "%s: the values are complex; save their magnitudes, or their real and "
                       "imaginary parts as separate columns",
                       entries->source->name);
    bool pattern = is(word, "pattern") && !entries->dense;
    entries->triplets.fields = pattern ? 2 : 3;
    if (pattern || is(word, "real") || is(word, "double") || is(word, "integer") ||
        is(word, "unsigned-integer"))
        return SM_OK;
    return sm_fail_word(words, word, "real, integer or, with coordinates, pattern");
}

static sm_status read_banner(sm_entries *entries)
{
    sm_words words;
    SM_TRY(sm_next_words(entries->source, "", false, &words));
    sm_word word = sm_next_word(&words);
    if (!is(word, "%%MatrixMarket") && !is(word, "%MatrixMarket"))
        return sm_fail_word(&words, word, "%%MatrixMarket");
    word = sm_next_word(&words);
    if (!is(word, "matrix"))
        return sm_fail_word(&words, word, "matrix");
    word = sm_next_word(&words);
    entries->dense = is(word, "array");
    if (!entries->dense && !is(word, "coordinate"))
        return sm_fail_word(&words, word, "coordinate or array");
    SM_TRY(read_field(entries, &words));
    word = sm_next_word(&words);
    if (is(word, "symmetric") || is(word, "hermitian"))
        entries->triplets.symmetry = SM_SYMMETRIC;
    else if (is(word, "skew-symmetric"))
        entries->triplets.symmetry = SM_SKEW;
    else if (!is(word, "general"))
        return sm_fail_word(&words, word, "general, symmetric or skew-symmetric");
    return SM_OK;
}

static sm_status read_sizes(sm_entries *entries)
{
    sm_words words;
    SM_TRY(sm_next_words(entries->source, entries->comments, false, &words));
    SM_TRY(sm_next_integer(&words, "a count of rows", 0, SM_MOST_SPARSE_ROWS, &entries->rows));
    SM_TRY(sm_next_integer(&words, "a count of columns", 0, SM_MOST_COLUMNS, &entries->columns));
    uint64_t rows = entries->rows;
    if (entries->triplets.symmetry != SM_GENERAL && rows != entries->columns)
        return sm_fail(entries->source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": a symmetric matrix must be square",
                       entries->source->name, entries->source->line);
    if (!entries->dense)
        SM_TRY(sm_next_integer(&words, "a count of entries", 0, INT64_MAX, &entries->count));
    else if (entries->triplets.symmetry == SM_GENERAL)
        entries->count = rows * entries->columns;
    else
        entries->count = rows * (entries->triplets.symmetry == SM_SKEW ? rows - 1 : rows + 1) / 2;
    return sm_end_of_line(&words);
}

static sm_status read_value(sm_entries *entries, sm_words *words, uint64_t row, uint64_t column)
{
    double value = 1;
    if (entries->triplets.fields == 3)
        SM_TRY(sm_next_real(words, &value));
    SM_TRY(sm_end_of_line(words));
    return sm_list_triplet(entries, (sm_triplet){row, column, value});
}

static sm_status read_coordinates(sm_entries *entries, sm_words *words)
{
    uint64_t row = 0;
    uint64_t column = 0;
    SM_TRY(sm_next_integer(words, "a row", 1, entries->rows, &row));
    SM_TRY(sm_next_integer(words, "a column", 1, entries->columns, &column));
    return read_value(entries, words, row - 1, column - 1);
}

static void begin_column(sm_entries *entries, uint64_t column)
{
    sm_symmetry symmetry = entries->triplets.symmetry;
    entries->next_column = column;
    entries->next_row = symmetry == SM_GENERAL ? 0 : column + (symmetry == SM_SKEW);
}

static sm_status read_array_cell(sm_entries *entries, sm_words *words)
{
    SM_TRY(read_value(entries, words, entries->next_row, entries->next_column));
    if (++entries->next_row == entries->rows)
        begin_column(entries, entries->next_column + 1);
    return SM_OK;
}

sm_status sm_begin_matrix_market(sm_entries *entries)
{
    entries->comments = "%";
    entries->has_header = true;
    SM_TRY(read_banner(entries));
    SM_TRY(read_sizes(entries));
    if (entries->dense) {
        entries->read_line = read_array_cell;
        begin_column(entries, 0);
        return SM_OK;
    }
    entries->read_line = read_coordinates;
    entries->settled = true;
    entries->triplets.delimiter = ' ';
    entries->triplets.first = 1;
    entries->triplets.most_rows = entries->rows;
    entries->triplets.most_columns = entries->columns;
    return SM_OK;
}
