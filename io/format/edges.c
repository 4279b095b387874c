/* Edge lists: lines of two rows from 0 and perhaps a similarity, between commas, semicolons or
 * blanks. The first line may be a header. */
#include "io/format/entries.h"

#include "io/sizes.h"

#include <inttypes.h>

enum {
    MOST_FIELDS = 4
};

typedef struct fields {
    sm_word of[MOST_FIELDS];
    size_t count; /* up to the last that is not empty */
    char delimiter;
} fields;

static sm_word trimmed(const char *text, const char *end)
{
    sm_words words = {.next = text, .end = end};
    sm_words_left(&words);
    text = words.next;
    for (end = text; sm_words_left(&words); end = words.next)
        sm_next_word(&words);
    bool quoted = end - text >= 2 && *text == '"' && end[-1] == '"';
    return (sm_word){text + quoted, (size_t)(end - text) - (quoted ? 2 : 0)};
}

static fields split(sm_words line)
{
    size_t length = (size_t)(line.end - line.next);
    fields fields = {.delimiter = ' '};
    if (memchr(line.next, ';', length))
        fields.delimiter = ';';
    else if (memchr(line.next, ',', length) && !memchr(line.next, '\t', length))
        fields.delimiter = ',';
    for (size_t index = 0; index < MOST_FIELDS && sm_words_left(&line); index++) {
        const char *text = line.next;
        if (fields.delimiter == ' ') {
            sm_next_word(&line);
            fields.of[index] = trimmed(text, line.next);
        } else {
            const char *end = memchr(text, fields.delimiter, (size_t)(line.end - text));
            fields.of[index] = trimmed(text, end ? end : line.end);
            line.next = end ? end + 1 : line.end;
        }
        fields.count = fields.of[index].length ? index + 1 : fields.count;
    }
    return fields;
}

static sm_status check_header(const sm_words *words, const fields *fields)
{
    if (fields->of[0].length > 0)
        return SM_OK;
    return sm_fail(words->source->error, SM_BAD_INPUT,
                   "%s: line %" PRIu64 ": the first column has no name, like an index; save the "
                   "edges without it (index=False, row.names=FALSE)",
                   words->source->name, words->source->line);
}

static sm_status list_edge(sm_entries *entries, const uint64_t ends[2], double similarity)
{
    const sm_source *source = entries->source;
    uint64_t higher = sm_max(ends[0], ends[1]);
    if (entries->row_limit && higher >= entries->row_limit)
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 ": there is no row %" PRIu64 " among --rows %" PRIu64
                       ", which count from 0",
                       source->name, source->line, higher, entries->row_limit);
    return sm_list_triplet(entries, (sm_triplet){ends[0], ends[1], similarity});
}

static sm_status read_edge(sm_entries *entries, const sm_words *words, const fields *fields)
{
    uint64_t ends[2];
    for (size_t end = 0; end < 2; end++)
        SM_TRY(sm_word_integer(words, fields->of[end], "a row number", 0, SM_MOST_COLUMNS - 1,
                               &ends[end]));
    if (fields->count > 3)
        return sm_fail_word(words, fields->of[3], "only a,b[,similarity]");
    sm_word word = fields->of[2];
    double similarity = 1;
    if (fields->count == 3 && memchr(word.text, ',', word.length) && sm_is_number(word, ','))
        sm_parse_real(word.text, word.length, ',', &similarity);
    else if (fields->count == 3)
        SM_TRY(sm_word_real(words, word, &similarity));
    return list_edge(entries, ends, similarity);
}

static sm_status read_line(sm_entries *entries, sm_words *words)
{
    sm_triplet_form *form = &entries->triplets;
    fields fields = split(*words);
    if (fields.count == 0)
        return SM_OK;
    bool header =
        !entries->settled && !sm_is_number(fields.of[0], '.') && !sm_is_number(fields.of[1], '.');
    SM_TRY(header ? check_header(words, &fields) : read_edge(entries, words, &fields));
    /* Lest a missing similarity pass for 1, or R's row names for the first column. */
    if (entries->settled && fields.count != form->fields)
        return sm_fail(words->source->error, SM_BAD_INPUT,
                       "%s: line %" PRIu64 " has %zu fields, but the line before has %zu",
                       words->source->name, words->source->line, fields.count, form->fields);
    bool tabs =
        fields.delimiter == ' ' && memchr(words->next, '\t', (size_t)(words->end - words->next));
    form->fields = fields.count;
    if (fields.count == 2 || fields.count == 3)
        form->delimiter = (char)(tabs ? '\t' : fields.delimiter);
    entries->settled = true;
    return SM_OK;
}

sm_status sm_begin_edges(sm_entries *entries)
{
    entries->read_line = read_line;
    entries->comments = "#%";
    entries->triplets.most_rows = entries->triplets.most_columns =
        entries->row_limit ? entries->row_limit : SM_MOST_COLUMNS;
    return SM_OK;
}
