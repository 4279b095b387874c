/* NIST's Matrix Market exchange format: a banner, comments, the sizes, and then a line for each
 * entry. An array lists its values column by column. A symmetric matrix lists one triangle. */
#include "io/format/entries.h"

#include <inttypes.h>
#include <strings.h>

typedef enum symmetry {
    GENERAL,
    SYMMETRIC,
    SKEW
} symmetry;

typedef struct banner {
    bool pattern;
    symmetry symmetry;
} banner;

static bool is(sm_word word, const char *keyword)
{
    return word.length == strlen(keyword) && strncasecmp(word.text, keyword, word.length) == 0;
}

static sm_status read_field(sm_entries *entries, sm_words *words, banner *banner)
{
    sm_word word = sm_next_word(words);
    if (is(word, "complex"))
        return sm_fail(entries->source->error, SM_BAD_INPUT,
                       "%s: the values are complex; save their magnitudes, or their real and "
                       "imaginary parts as separate columns",
                       entries->source->name);
    banner->pattern = is(word, "pattern") && !entries->dense;
    if (banner->pattern || is(word, "real") || is(word, "double") || is(word, "integer") ||
        is(word, "unsigned-integer"))
        return SM_OK;
    return sm_fail_word(words, word, "real, integer or, with coordinates, pattern");
}

static sm_status read_banner(sm_entries *entries, banner *banner)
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
    SM_TRY(read_field(entries, &words, banner));
    word = sm_next_word(&words);
    if (is(word, "symmetric") || is(word, "hermitian"))
        banner->symmetry = SYMMETRIC;
    else if (is(word, "skew-symmetric"))
        banner->symmetry = SKEW;
    else if (!is(word, "general"))
        return sm_fail_word(&words, word, "general, symmetric or skew-symmetric");
    return SM_OK;
}

static sm_status read_sizes(sm_entries *entries, banner banner)
{
    sm_words words;
    SM_TRY(sm_next_words(entries->source, "%", false, &words));
    SM_TRY(sm_next_integer(&words, "a count of rows", 0, SM_MOST_SPARSE_ROWS, &entries->rows));
    SM_TRY(sm_next_integer(&words, "a count of columns", 0, SM_MOST_COLUMNS, &entries->columns));
    uint64_t rows = entries->rows;
    if (banner.symmetry != GENERAL && rows != entries->columns)
        return sm_fail(entries->source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": a symmetric matrix must be square",
                       entries->source->name, entries->source->line);
    if (!entries->dense)
        SM_TRY(sm_next_integer(&words, "a count of entries", 0, INT64_MAX, &entries->count));
    else if (banner.symmetry == GENERAL)
        entries->count = rows * entries->columns;
    else
        entries->count = rows * (banner.symmetry == SKEW ? rows - 1 : rows + 1) / 2;
    return sm_end_of_line(&words);
}

typedef struct place {
    uint64_t row;
    uint64_t column;
} place;

static sm_status read_place(const sm_entries *entries, sm_words *words, place *place)
{
    SM_TRY(sm_next_integer(words, "a row", 1, entries->rows, &place->row));
    SM_TRY(sm_next_integer(words, "a column", 1, entries->columns, &place->column));
    place->row--;
    place->column--;
    return SM_OK;
}

/* Where an array's column begins. */
static place top_of(uint64_t column, symmetry symmetry)
{
    return (place){symmetry == GENERAL ? 0 : column + (symmetry == SKEW), column};
}

static sm_status add(sm_entries *entries, symmetry symmetry, place place, double value)
{
    SM_TRY(entries->add(entries->context, place.row, (uint32_t)place.column, value));
    if (symmetry == GENERAL || place.row == place.column)
        return SM_OK;
    return entries->add(entries->context, place.column, (uint32_t)place.row,
                        symmetry == SKEW ? -value : value);
}

sm_status sm_read_matrix_market(sm_entries *entries)
{
    banner banner = {.symmetry = GENERAL};
    SM_TRY(read_banner(entries, &banner));
    SM_TRY(read_sizes(entries, banner));
    if (!entries->add)
        return SM_OK;
    place place = top_of(0, banner.symmetry);
    for (uint64_t done = 0; done < entries->count; done++) {
        sm_words words;
        SM_TRY(sm_next_words(entries->source, "%", false, &words));
        if (!words.next)
            return sm_fail_cut_short(entries->source, done, entries->count, "entries");
        double value = 1;
        if (!entries->dense)
            SM_TRY(read_place(entries, &words, &place));
        if (!banner.pattern)
            SM_TRY(sm_next_real(&words, &value));
        SM_TRY(sm_end_of_line(&words));
        SM_TRY(add(entries, banner.symmetry, place, value));
        if (++place.row == entries->rows)
            place = top_of(place.column + 1, banner.symmetry);
    }
    return sm_end_of_entries(entries->source, "%");
}
