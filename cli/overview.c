#include "cli/overview.h"

#include "cli/input.h"
#include "engine/arithmetic.h"

#include <string.h>

enum {
    SHOWN_CLUSTERS = 10,
    SHOWN_CHARACTERS = 56
};

static bool rank_cluster(void *context, const saved_line *header, const saved_line *line)
{
    overview *state = context;
    uint64_t number = 0;
    uint64_t size = 0;
    if (!read_count(line->cells[0], &number) || !read_count(line->cells[1], &size))
        return false;
    if (state->clusters++ == 0)
        state->header = *header;
    state->smallest = state->clusters == 1 ? size : sm_min(state->smallest, size);
    if (state->see_size)
        state->see_size(state->context, size);

    size_t at = state->kept;
    while (at > 0 && size > state->largest[at - 1].size)
        at--;
    if (at == state->capacity)
        return true;
    state->kept += state->kept < state->capacity;
    memmove(state->largest + at + 1, state->largest + at,
            (state->kept - at - 1) * sizeof *state->largest);
    state->largest[at] = (ranked_cluster){number, size, *line};
    return true;
}

sm_status read_overview(overview *overview, const char *folder, sm_error *error)
{
    return read_saved_table(folder, "overview.csv", rank_cluster, overview, error);
}

/* N-grams tell a reader less than the representative's text does. */
static const char *top_words(const saved_line *header, const ranked_cluster *cluster)
{
    return input.ngrams ? "" : cell_under(header, &cluster->line, "top_terms");
}

static void print_cluster(const saved_line *header, const ranked_cluster *cluster)
{
    const char *text = top_words(header, cluster);
    if (!*text)
        text = cell_under(header, &cluster->line, "text");
    if (!*text)
        text = cell_under(header, &cluster->line, "id");
    char description[sizeof *cluster->line.cells];
    excerpt(description, sizeof description,
            *text ? text : cell_under(header, &cluster->line, "representative"), SHOWN_CHARACTERS);
    say(stdout, "%8ju %13s  %s%s", (uintmax_t)cluster->number, grouped(cluster->size).text,
        !*text && *description ? "row " : "", description);
}

sm_status print_overview(const char *folder, sm_error *error)
{
    static ranked_cluster largest[SHOWN_CLUSTERS];
    overview found = {.largest = largest, .capacity = SHOWN_CLUSTERS};
    SM_TRY(read_overview(&found, folder, error));
    if (found.clusters == 0)
        return SM_OK;
    say(stdout, "Sizes run from %s to %s.%s", grouped(found.smallest).text,
        grouped(largest->size).text, found.clusters > SHOWN_CLUSTERS ? " The largest:" : "");
    say(stdout, "%8s %13s  %s", "cluster", "size",
        *top_words(&found.header, largest) ? "top terms" : "representative");
    for (size_t rank = 0; rank < found.kept && largest[rank].size; rank++)
        print_cluster(&found.header, &largest[rank]);
    return SM_OK;
}
