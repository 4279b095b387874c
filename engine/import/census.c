#include "engine/import/census.h"

#include "engine/arithmetic.h"
#include "io/format/csv.h"
#include "io/format/json_lines.h"

enum {
    SMALL_WORKSPACE_BYTES = 3 << 20 /* more than any import of short lines needs */
};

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
    sm_walk walk;
    record current;
    uint64_t file_records;
    size_t head_bytes;   /* of the file's records that a table's layout is judged by */
    size_t buffer_bytes; /* that the source needs */
    uint64_t rows;       /* at most */
    uint32_t columns;    /* of a table or a dense matrix, at most */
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
    all->rows++;
    all->columns = (uint32_t)sm_min(ended->separators + 1, SM_MOST_CELLS);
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
    (void)job;
    counting *all = state;
    bool more = false;
    SM_TRY(sm_walk_next(&all->walk, 0, &more));
    while (more) {
        SM_TRY(count_file(all));
        SM_TRY(sm_walk_next(&all->walk, 0, &more));
    }
    return SM_OK;
}

static void assume_long_lines(const counting *all, size_t census_bytes)
{
    sm_importer *importer = all->importer;
    sm_job *job = importer->job;
    sm_imported *imported = importer->imported;
    size_t floor = job->used + census_bytes + SM_WORKSPACE_PER_BUFFERED * all->buffer_bytes;
    job->usage.floor_bytes = sm_max(job->usage.floor_bytes, floor);
    importer->part.rows = all->rows;
    bool table = sm_is_table(importer->format) && !importer->options->text_column;
    imported->shape_unknown = !table && importer->format != SM_NUMBERS;
    imported->data.kind = table ? SM_TABLE : SM_MATRIX;
    imported->data.rows = (sm_rows){
        .count = all->rows,
        .columns = importer->model.present ? importer->model.columns : all->columns,
        .dtype = SM_FLOAT64,
        .parts = &importer->part,
        .part_count = 1,
    };
}

/* Short lines are imported after all, which gives their shape and takes little more memory than
 * the process has taken to start. Long ones would break the budget, so they are only measured. */
sm_status sm_import_for_size(sm_importer *importer, sm_status (*import)(sm_importer *importer))
{
    sm_job *job = importer->job;
    counting all = {.importer = importer};
    sm_phase phase = {.name = "census", .lay_out = lay_out, .run = run, .state = &all};
    SM_TRY(sm_phase_run(job, &phase));
    if (all.buffer_bytes > SM_LEAST_SOURCE_BYTES) {
        assume_long_lines(&all, sm_phase_floor(job, &phase));
        return SM_OK;
    }
    bool declared = importer->format == SM_MATRIX_MARKET || importer->format == SM_CLUTO;
    job->settings.dry_run = declared || job->capacity > SMALL_WORKSPACE_BYTES;
    sm_status status = import(importer);
    job->settings.dry_run = true;
    return status;
}
