#include "engine/import/census.h"

#include "engine/arithmetic.h"
#include "io/format/csv.h"
#include "io/format/json_lines.h"

/* A line, or in a table as many as a quoted cell spans. */
typedef struct record {
    size_t bytes;
    size_t separators; /* that may be a table's delimiters */
    size_t json_cost;
    bool quoted;
    char last;
} record;

typedef struct counting {
    sm_importer *importer;
    sm_census *census;
    sm_walk walk;
    record current;
    uint64_t file_records;
    size_t head_bytes; /* of the file's records that a table's layout is judged by */
    size_t buffer_bytes;
} counting;

static void lay_out(sm_plan *plan, void *state)
{
    counting *all = state;
    size_t room = plan->room;
    plan->room = 0;
    sm_take_walk(plan, &all->walk, all->importer);
    plan->room = room;
}

static bool is_separator(char byte)
{
    return byte == ',' || byte == ';' || byte == '\t' || byte == '|' || byte == ' ';
}

/* The head is read in pieces that double, and the headings have half a buffer. */
static size_t table_buffer_bytes(counting *all)
{
    size_t parsed = all->current.bytes + (all->current.separators + 2) * sizeof(uint32_t);
    if (all->file_records++ >= SM_LEAST_JUDGED_RECORDS)
        return parsed;
    all->head_bytes += all->current.bytes + 2;
    return 2 * sm_max(parsed, all->head_bytes);
}

static void end_record(counting *all)
{
    const record *ended = &all->current;
    sm_format format = all->importer->format;
    if (ended->bytes == 0)
        return;
    size_t bytes = sm_is_table(format) ? table_buffer_bytes(all) : ended->bytes + 2;
    if (format == SM_JSON_LINES)
        bytes = sm_max(bytes, ended->json_cost / SM_JSON_BYTES_PER_BUFFERED);
    all->buffer_bytes = sm_max(all->buffer_bytes, sm_min(bytes, SM_LONGEST_LINE));
    all->census->rows++;
    all->census->columns = (uint32_t)sm_min(ended->separators + 1, SM_MOST_CELLS);
    all->current = (record){0};
}

static void count_bytes(counting *all, const char *bytes, size_t count)
{
    record *open = &all->current;
    bool table = sm_is_table(all->importer->format);
    bool json = all->importer->format == SM_JSON_LINES;
    for (const char *byte = bytes; byte < bytes + count; byte++) {
        if (!open->quoted && (*byte == '\n' || *byte == '\r')) {
            end_record(all);
            continue;
        }
        if (table && *byte == '"')
            open->quoted = !open->quoted &&
                           (open->bytes == 0 || open->last == '"' || is_separator(open->last));
        open->separators += !open->quoted && is_separator(*byte);
        open->json_cost += json ? sm_most_json_cost(*byte) : 0;
        open->last = *byte;
        open->bytes++;
    }
}

static sm_status count_file(counting *all)
{
    all->file_records = 0;
    all->head_bytes = 0;
    for (size_t count = 1; count > 0;) {
        char *bytes = NULL;
        SM_TRY(sm_source_peek(&all->walk.source, 1, &bytes, &count));
        count_bytes(all, bytes, count);
        sm_source_skip(&all->walk.source, count);
        SM_TRY(sm_walk_progress(&all->walk));
        if (all->current.bytes > SM_LONGEST_LINE)
            break;
    }
    end_record(all);
    return SM_OK;
}

static sm_status run(sm_job *job, void *state)
{
    counting *all = state;
    bool more = false;
    SM_TRY(sm_walk_next(&all->walk, 0, &more));
    while (more) {
        SM_TRY(count_file(all));
        SM_TRY(sm_walk_next(&all->walk, 0, &more));
    }
    if (all->buffer_bytes > SM_LEAST_SOURCE_BYTES)
        all->census->workspace_bytes = job->used + SM_WORKSPACE_PER_BUFFERED * all->buffer_bytes;
    return SM_OK;
}

sm_status sm_take_census(sm_importer *importer, sm_census *census)
{
    *census = (sm_census){0};
    counting all = {.importer = importer, .census = census};
    return sm_phase_run(importer->job, &(sm_phase){.name = "census", lay_out, run, &all});
}
