#include "io/format/cell.h"

#include "io/format/number.h"

#include <string.h>

enum {
    SHOWN_BYTES = 40
};

#define COUNT(array) (sizeof(array) / sizeof *(array))

int sm_shown_length(sm_cell cell)
{
    size_t length = 0;
    while (length < cell.length && (unsigned char)cell.text[length] >= ' ' &&
           (length < SHOWN_BYTES ||
            (length < SHOWN_BYTES + 3 && cell.text[length] & 0x80 && !(cell.text[length] & 0x40))))
        length++;
    return (int)length;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t';
}

sm_cell sm_trimmed(sm_cell cell)
{
    for (; cell.length > 0 && is_blank(*cell.text); cell.length--)
        cell.text++;
    while (cell.length > 0 && is_blank(cell.text[cell.length - 1]))
        cell.length--;
    return cell;
}

bool sm_cell_is(sm_cell cell, const char *text, size_t length)
{
    return cell.length == length && memcmp(cell.text, text, length) == 0;
}

static bool is_capital(char character)
{
    return character >= 'A' && character <= 'Z';
}

static bool is_small(char character)
{
    return character >= 'a' && character <= 'z';
}

static int folded(char character)
{
    return is_capital(character) ? character | 0x20 : character;
}

bool sm_cell_is_like(sm_cell cell, const char *text, size_t length)
{
    for (size_t index = 0; cell.length == length && index < length; index++)
        if (folded(cell.text[index]) != folded(text[index]))
            return false;
    return cell.length == length;
}

uint32_t sm_hash_alike(sm_cell cell)
{
    uint32_t hash = 0;
    for (size_t index = 0; index < cell.length; index++)
        hash = (hash ^ (unsigned char)folded(cell.text[index])) * 0x01000193;
    return hash;
}

static bool starts_with(sm_cell cell, const char *start)
{
    size_t length = strlen(start);
    return cell.length >= length && sm_cell_is_like((sm_cell){cell.text, length}, start, length);
}

static bool is_one_of(sm_cell cell, const char *const *words, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if ((cell.length == 0 || folded(*cell.text) == *words[index]) &&
            sm_cell_is_like(cell, words[index], strlen(words[index])))
            return true;
    return false;
}

bool sm_is_missing(sm_cell cell)
{
    static const char *const words[] = {
        "",    "na",  "nan",      "null",    "#n/a",    "n/a",     "<na>",    "none",   "?",
        ".",   "\\n", "-nan",     "#div/0!", "#value!", "#num!",   "#ref!",   "#name?", "#null!",
        "#na", "#nv", "#n/a n/a", "1.#ind",  "-1.#ind", "1.#qnan", "-1.#qnan"};
    /* Na is sodium. */
    return is_one_of(cell, words, COUNT(words)) && !sm_cell_is(cell, "Na", 2);
}

static bool parse_truth_value(sm_cell cell, double *value)
{
    static const char *const words[] = {"false", "true"};
    *value = starts_with(cell, "t");
    return is_one_of(cell, words, COUNT(words));
}

bool sm_parse_cell(sm_cell cell, char mark, double *value)
{
    /* Spreadsheets in Nordic locales write the typographic minus. */
    static const char minus[] = "\u2212";
    size_t sign = starts_with(cell, minus) ? strlen(minus) : 0;
    if (!sm_parse_real(cell.text + sign, cell.length - sign, mark, value))
        return parse_truth_value(cell, value);
    *value = sign ? -*value : *value;
    return !sign || (cell.text[sign] != '-' && cell.text[sign] != '+');
}

bool sm_is_total(sm_cell cell)
{
    static const char *const words[] = {
        "total",         "totals",        "grand total", "subtotal",       "sum",    "average",
        "mean",          "summe",         "gesamt",      "gesamtergebnis", "totale", "totaal",
        "total général", "total general", "suma",        "somme"};
    cell.length -= cell.length > 0 && cell.text[cell.length - 1] == ':';
    return is_one_of(cell, words, COUNT(words));
}

/* A word ends at anything but a letter, and before a capital that follows a small letter. */
static sm_cell first_word(sm_cell cell)
{
    size_t length = 0;
    while (length < cell.length &&
           (is_small(cell.text[length]) || cell.text[length] & 0x80 ||
            (is_capital(cell.text[length]) && !(length && is_small(cell.text[length - 1])))))
        length++;
    return (sm_cell){cell.text, length};
}

bool sm_is_id_heading(sm_cell cell)
{
    static const char *const headings[] = {
        "#",          "index",     "idx",       "key",       "no.",        "nr",
        "row",        "rowid",     "rowname",   "row.names", "row_names",  "rownum",
        "row_number", "rownumber", "userid",    "custid",    "customerid", "itemid",
        "orderid",    "productid", "patientid", "sampleid",  "...1",       "level_0"};
    static const char *const words[] = {"id", "uid", "uuid", "guid", "identifier"};
    if (is_one_of(cell, headings, COUNT(headings)) || starts_with(cell, "unnamed: "))
        return true;
    while (cell.length > 0) {
        sm_cell word = first_word(cell);
        if (is_one_of(word, words, COUNT(words)))
            return true;
        size_t passed = word.length ? word.length : 1;
        cell = (sm_cell){cell.text + passed, cell.length - passed};
    }
    return false;
}
