/* The format of text whose name does not tell it. */
#include "io/format/cell.h"
#include "io/format/format.h"
#include "io/format/words.h"
#include "io/sizes.h"

#include <strings.h>

enum {
    SAMPLE_BYTES = 8192,
    SAMPLE_LINES = 32,
    TITLE_LINES = 3
};

/* The first lines that are not blank. Only the first may be cut short. */
typedef struct sample {
    sm_words lines[SAMPLE_LINES];
    size_t count;
    bool binary; /* it holds a zero byte */
} sample;

static sm_status take_sample(sm_source *source, sample *sample)
{
    char *start = NULL;
    size_t bytes = 0;
    SM_TRY(sm_source_peek(source, SAMPLE_BYTES + 1, &start, &bytes));
    bool whole = bytes <= SAMPLE_BYTES;
    bytes = sm_min(bytes, SAMPLE_BYTES);
    *sample = (struct sample){.binary = memchr(start, '\0', bytes) != NULL};
    const char *stop = start + bytes;
    for (const char *text = start; text < stop && sample->count < SAMPLE_LINES;) {
        sm_words line = {.next = text, .end = text};
        while (line.end < stop && *line.end != '\n' && *line.end != '\r')
            line.end++;
        text = line.end + 1;
        if (sm_words_left(&line) && (line.end < stop || whole || sample->count == 0))
            sample->lines[sample->count++] = line;
    }
    return SM_OK;
}

typedef struct tally {
    size_t fields;
    size_t numbers;
    size_t missing;
    bool heading; /* the one sought is among them */
} tally;

static void tally_field(tally *tally, sm_cell field, const char *heading)
{
    tally->fields++;
    sm_word word = {field.text, field.length};
    tally->numbers += sm_is_number(word, '.') || sm_is_number(word, ',');
    tally->missing += !sm_is_number(word, '.') && sm_is_missing(field);
    if (field.length >= 2 && *field.text == '"')
        field = (sm_cell){field.text + 1, field.length - 2};
    tally->heading |= heading && sm_cell_is_like(field, heading, strlen(heading));
}

static tally tally_fields(sm_words line, char delimiter, const char *heading)
{
    tally tally = {0};
    bool quoted = false;
    for (const char *at = line.next; at <= line.end; at++) {
        quoted ^= at < line.end && *at == '"';
        if (at < line.end && (quoted || *at != delimiter))
            continue;
        sm_cell field = sm_trimmed((sm_cell){line.next, (size_t)(at - line.next)});
        if (field.length > 0 || delimiter != ' ')
            tally_field(&tally, field, heading);
        line.next = at + 1;
    }
    return tally;
}

/* The fields of the lines from `first` on, if their counts agree. */
static tally tally_table(const sample *sample, size_t first, char delimiter)
{
    tally sum = {0};
    size_t width = tally_fields(sample->lines[sample->count - 1], delimiter, NULL).fields;
    for (size_t index = first; index < sample->count; index++) {
        tally line = tally_fields(sample->lines[index], delimiter, NULL);
        if (line.fields != width || width == 1)
            return (tally){0};
        sum.fields += line.fields;
        sum.numbers += line.numbers;
        sum.missing += line.missing;
    }
    return sum;
}

/* Those of the last lines, which no title or header disturbs. */
static tally tally_end(const sample *sample, char delimiter)
{
    return tally_table(sample, sample->count / 2, delimiter);
}

static bool is_all_values(tally tally)
{
    return tally.numbers > 0 && tally.numbers + tally.missing == tally.fields;
}

static bool is_svmlight_pair(sm_word word)
{
    const char *colon = memchr(word.text, ':', word.length);
    if (!colon)
        return false;
    size_t length = (size_t)(colon - word.text);
    uint64_t index = 0;
    return sm_parse_unsigned(word.text, length, &index) ||
           (length == 3 && memcmp(word.text, "qid", 3) == 0);
}

typedef struct census {
    size_t words;
    size_t numbers;
    size_t integers;
    size_t pairs;
    size_t widest;
    size_t narrowest;
} census;

/* Counts the words of all lines up to any comment. */
static census count_words(const sample *sample)
{
    census census = {.narrowest = SIZE_MAX};
    for (size_t index = 0; index < sample->count; index++) {
        sm_words line = sample->lines[index];
        size_t width = 0;
        for (; sm_words_left(&line) && *line.next != '#'; width++) {
            sm_word word = sm_next_word(&line);
            uint64_t integer = 0;
            census.numbers += sm_is_number(word, '.');
            census.integers += index == 0 && sm_parse_unsigned(word.text, word.length, &integer);
            census.pairs += width > 0 && is_svmlight_pair(word);
        }
        census.words += width;
        census.widest = width > census.widest ? width : census.widest;
        census.narrowest = width && width < census.narrowest ? width : census.narrowest;
    }
    return census;
}

static sm_status ask(const sm_source *source, const char *looks, const char *choices)
{
    return sm_fail(source->error, SM_BAD_INPUT, "%s: %s; say what it is with --format %s",
                   source->name, looks, choices);
}

typedef enum likeness {
    TEXT,
    EITHER,
    TABLE
} likeness;

/* Spaces also part words, as in dates and addresses. So a table has nothing but values, or a header
 * with a word for each column; R gives its quoted row names none. */
static likeness judge_spaces(const sample *sample)
{
    tally first = tally_fields(sample->lines[0], ' ', NULL);
    tally body = tally_table(sample, 1, ' ');
    if (body.fields == 0)
        return TEXT;
    size_t width = body.fields / (sample->count - 1);
    bool row_names =
        first.fields + 1 == width && *sample->lines[0].next == '"' && *sample->lines[1].next == '"';
    bool header = first.numbers == 0 && (first.fields == width || row_names);
    if (header && 3 * (body.numbers + body.missing) >= 2 * body.fields && body.numbers > 0)
        return row_names || is_all_values(body) ? TABLE : EITHER;
    return is_all_values(tally_table(sample, 0, ' ')) ? TABLE : TEXT;
}

static sm_status recognize_table(const sm_source *source, const sample *sample, sm_format *format)
{
    bool regular = false;
    for (const char *delimiter = "\t;,"; *delimiter; delimiter++) {
        tally tally = tally_end(sample, *delimiter);
        regular |= tally.fields > 0 && sample->count > 2;
        if (tally.fields > 0 && 2 * tally.numbers >= tally.fields) {
            *format = *delimiter == '\t' ? SM_TSV : SM_CSV;
            return SM_OK;
        }
    }
    likeness spaced = judge_spaces(sample);
    if (spaced == EITHER || (spaced == TEXT && regular && !sm_path_ends_with(source->name, ".txt")))
        return ask(source, "it could be a table or lines of text", "csv, tsv or lines");
    *format = spaced == TABLE ? SM_CSV : SM_LINES;
    return SM_OK;
}

static sm_status recognize_sample(const sm_source *source, const sample *sample, sm_format *format)
{
    sm_words first = sample->lines[0];
    sm_word word = sm_next_word(&first);
    census census = count_words(sample);
    /* A line that is cut short may end in half a number. */
    bool numeric = census.words > 0 && census.numbers + census.words / 100 >= census.words;
    bool looks_like_sizes =
        census.integers == census.widest && (census.widest == 2 || census.widest == 3);
    bool tabs = memchr(first.next, '\t', (size_t)(first.end - first.next));
    if (word.length == 14 && strncasecmp(word.text, "%%MatrixMarket", 14) == 0)
        *format = SM_MATRIX_MARKET;
    else if (word.text[0] == '{' &&
             (word.length > 1 ? word.text[1] == '"' : sm_words_left(&first) && *first.next == '"'))
        *format = SM_JSON_LINES;
    else if (*format == SM_NUMBERS && !numeric)
        *format = tabs ? SM_TSV : SM_CSV;
    else if (*format != SM_UNKNOWN_FORMAT)
        *format = *format == SM_CSV && tabs ? SM_TSV : *format;
    else if (census.pairs > 0 && census.pairs + sample->count >= census.words)
        *format = SM_SVMLIGHT;
    else if (!numeric || (tabs && census.widest == census.narrowest))
        return recognize_table(source, sample, format);
    else if (census.widest != census.narrowest || looks_like_sizes)
        return ask(source, "it holds numbers between spaces", "numbers, cluto, edges or lines");
    else
        *format = SM_NUMBERS;
    return SM_OK;
}

/* The heading stands alone on the first line, or among as many cells as the lines below have. */
static sm_format table_with_heading(const sample *sample, const char *heading)
{
    if (!heading || sm_is_number((sm_word){heading, strlen(heading)}, '.'))
        return SM_UNKNOWN_FORMAT;
    for (size_t index = 0; index < sm_min(sample->count, TITLE_LINES + 1); index++)
        for (const char *delimiter = "\t;,|"; *delimiter; delimiter++) {
            tally line = tally_fields(sample->lines[index], *delimiter, heading);
            if (line.heading && (index == 0 || tally_table(sample, index, *delimiter).fields > 0))
                return *delimiter == '\t' ? SM_TSV : SM_CSV;
        }
    return SM_UNKNOWN_FORMAT;
}

sm_status sm_look_for_numbers(sm_source *source, sm_numbers_seen *seen)
{
    sample sample;
    SM_TRY(take_sample(source, &sample));
    *seen = sample.count < 2 ? SM_TOO_SHORT : SM_NO_NUMBERS;
    for (const char *delimiter = "\t;, "; sample.count >= 2 && *delimiter; delimiter++)
        if (is_all_values(tally_table(&sample, 1, *delimiter)))
            *seen = SM_ROWS_OF_NUMBERS;
    return SM_OK;
}

sm_status sm_recognize_text(sm_source *source, const char *heading, sm_format *format)
{
    sample sample;
    SM_TRY(take_sample(source, &sample));
    if (sample.binary)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: the format is unknown; name it with --format, give --dtype and --dims "
                       "for raw numbers, or --encoding for UTF-16 text",
                       source->name);
    if (*format == SM_UNKNOWN_FORMAT)
        *format = table_with_heading(&sample, heading);
    if (sample.count)
        return recognize_sample(source, &sample, format);
    *format = *format == SM_UNKNOWN_FORMAT ? SM_LINES : *format;
    return SM_OK;
}
