#include "cli/overview.h"

#include "cli/summary.h"
#include "engine/arithmetic.h"

#include <csv.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHOWN_CLUSTERS = 10,
    SHOWN_CHARACTERS = 56,
    PIECE_BYTES = 64 * 1024
};

/* The columns of use here. Of the last four, the first that a line fills describes its cluster. */
#define HEADINGS "cluster|size|top_terms|text|id|representative"

enum field {
    CLUSTER,
    SIZE,
    TERMS,
    TEXT,
    ID,
    REPRESENTATIVE,
    FIELDS
};

typedef struct line {
    uint64_t cluster;
    uint64_t size;
    enum field described_by;
    char description[4 * SHOWN_CHARACTERS + 8];
} line;

typedef struct overview {
    size_t columns[FIELDS]; /* counting from 1 */
    size_t column;
    uint64_t lines; /* the header included */
    uint64_t smallest;
    line current;
    line largest[SHOWN_CLUSTERS]; /* in falling order */
} overview;

static void keep_field(overview *state, enum field field, const char *text)
{
    line *current = &state->current;
    if (field == CLUSTER) {
        current->cluster = strtoull(text, NULL, 10);
    } else if (field == SIZE) {
        current->size = strtoull(text, NULL, 10);
    } else if (*text && field < current->described_by &&
               current->size > state->largest[SHOWN_CLUSTERS - 1].size) {
        current->described_by = field;
        excerpt(current->description, sizeof current->description, text, SHOWN_CHARACTERS);
    }
}

static void on_field(void *text, size_t length, void *context)
{
    (void)length;
    overview *state = context;
    state->column++;
    unsigned field = 0;
    if (state->lines > 0) {
        for (field = 0; field < FIELDS; field++)
            if (state->columns[field] == state->column)
                keep_field(state, field, text);
    } else if (find_choice(HEADINGS, text, &field) && !state->columns[field]) {
        state->columns[field] = state->column;
    }
}

static void on_line_end(int terminator, void *context)
{
    (void)terminator;
    overview *state = context;
    if (state->lines++ > 0)
        state->smallest = sm_min(state->smallest, state->current.size);
    for (size_t at = SHOWN_CLUSTERS; at > 0 && state->current.size > state->largest[at - 1].size;
         at--) {
        if (at < SHOWN_CLUSTERS)
            state->largest[at] = state->largest[at - 1];
        state->largest[at - 1] = state->current;
    }
    state->column = 0;
    state->current.size = 0;
    state->current.described_by = FIELDS;
}

static bool parse(FILE *file, overview *state)
{
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL);
    char piece[PIECE_BYTES];
    bool sound = true;
    for (size_t bytes; sound && (bytes = fread(piece, 1, sizeof piece, file)) > 0;)
        sound = csv_parse(&parser, piece, bytes, on_field, on_line_end, state) == bytes;
    csv_fini(&parser, on_field, on_line_end, state);
    csv_free(&parser);
    return sound && !ferror(file);
}

static void print_largest(const overview *state)
{
    const line *largest = state->largest;
    say(stdout, "Sizes run from %s to %s.%s", grouped(state->smallest).text,
        grouped(largest->size).text, state->lines - 1 > SHOWN_CLUSTERS ? " The largest:" : "");
    say(stdout, "%8s %13s  %s", "cluster", "size",
        largest->described_by == TERMS ? "top terms" : "representative");
    for (const line *shown = largest; shown < largest + SHOWN_CLUSTERS && shown->size; shown++)
        say(stdout, "%8ju %13s  %s%s", (uintmax_t)shown->cluster, grouped(shown->size).text,
            shown->described_by == REPRESENTATIVE ? "row " : "",
            shown->described_by == FIELDS ? "" : shown->description);
}

sm_status print_overview(const char *folder, sm_error *error)
{
    FILE *file = NULL;
    SM_TRY(open_in_folder(folder, "overview.csv", "re", &file, error));
    overview state = {.smallest = UINT64_MAX};
    int code = parse(file, &state) ? 0 : -errno;
    fclose(file);
    if (code < 0)
        return sm_fail_io(error, "overview.csv", "read", code);
    if (state.lines > 1)
        print_largest(&state);
    return SM_OK;
}
