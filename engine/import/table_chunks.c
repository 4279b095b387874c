#include "engine/import/table_chunks.h"

#include "engine/arithmetic.h"

#include <stdalign.h>

enum {
    CHUNKS_A_THREAD = 4, /* so that the others make up for the time that thread 0 writes */
    PLAIN_TRIES = 16,    /* that may fail in a row before a chunk leaves the rest to the parser */
    LEAST_CHUNK_BYTES = 512,
    EFFICIENT_CHUNK_BYTES = 256 * 1024
};

typedef struct sm_table_chunk {
    alignas(SM_CACHE_LINE) sm_csv_cursor cursor;
    const char *start;
    const char *limit; /* the chunk has the records that begin before this */
    bool stuck;
    uint64_t rows;
    uint64_t blank_rows;
    bool missing_cells;
    double *values; /* a cell takes a byte at least, so one for each byte will nearly always do */
    char *ids;      /* each is a uint32 length and its text */
    size_t id_bytes;
} chunk;

typedef struct sm_table_worker {
    alignas(SM_CACHE_LINE) sm_record record;
    double *numbers; /* of a plain record, by the table's columns */
} worker;

static size_t id_capacity(const sm_table_chunks *chunks)
{
    return 2 * chunks->chunk_bytes;
}

static chunk *take_round(sm_plan *plan, const sm_table_chunks *chunks)
{
    chunk *round = sm_take(plan, "table rows", chunks->count, sizeof(chunk));
    for (unsigned index = 0; index < chunks->count; index++) {
        chunk *own = SM_SLOT(round, index);
        own->values = sm_take(plan, "table rows", chunks->chunk_bytes, sizeof(double));
        own->ids = sm_take(plan, "table rows", id_capacity(chunks), 1);
    }
    return round;
}

void sm_take_table_chunks(sm_plan *plan, sm_table_chunks *chunks, const sm_source *source,
                          const sm_cell_rules *rules, sm_table_store *store)
{
    unsigned count = CHUNKS_A_THREAD * plan->threads;
    size_t units = sm_min(plan->room / 32, source->capacity) / count / LEAST_CHUNK_BYTES;
    size_t bytes = sm_clamp(units * LEAST_CHUNK_BYTES, LEAST_CHUNK_BYTES, EFFICIENT_CHUNK_BYTES);
    *chunks = (sm_table_chunks){rules, store, .count = count, .chunk_bytes = bytes};
    chunks->converting = take_round(plan, chunks);
    chunks->waiting = take_round(plan, chunks);
    chunks->workers = sm_take(plan, "table rows", plan->threads, sizeof(worker));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        worker *own = SM_SLOT(chunks->workers, thread);
        size_t share = CHUNKS_A_THREAD * bytes;
        own->record = (sm_record){sm_take(plan, "table rows", share, 1), share, 0};
        own->numbers = sm_take(plan, "table rows", bytes, sizeof(double));
    }
}

static bool keep_id(const sm_table_chunks *chunks, chunk *own, sm_cell id)
{
    uint32_t length = (uint32_t)id.length;
    if (own->id_bytes + sizeof length + length > id_capacity(chunks) || !sm_is_utf8(id))
        return false;
    memcpy(own->ids + own->id_bytes, &length, sizeof length);
    memcpy(own->ids + own->id_bytes + sizeof length, id.text, length);
    own->id_bytes += sizeof length + length;
    return true;
}

/* Where the values of the next row go, or NULL if the chunk is full. */
static double *next_values(const sm_table_chunks *chunks, const chunk *own)
{
    uint32_t count = chunks->rules->columns->count;
    return (own->rows + 1) * count > chunks->chunk_bytes ? NULL : own->values + own->rows * count;
}

static bool keep_record(const sm_table_chunks *chunks, chunk *own, const sm_record *record)
{
    const sm_table_columns *columns = chunks->rules->columns;
    if (!sm_csv_is_row(columns->csv, record)) {
        bool blank = sm_record_extent(record) == 0;
        own->blank_rows += blank && record->count > 1;
        return blank;
    }
    double *values = next_values(chunks, own);
    if (!values || sm_may_be_totals(&chunks->store->totals, sm_record_cell(record, 0)))
        return false;
    for (uint32_t index = 0; index < columns->count; index++) {
        if (!sm_cell_value(chunks->rules, record, index, &values[index]))
            return false;
        own->missing_cells |= isnan(values[index]) != 0;
    }
    if (columns->id != SM_NO_COLUMN && !keep_id(chunks, own, sm_record_cell(record, columns->id)))
        return false;
    own->rows++;
    return true;
}

/* A number's end shows its cell's end only if the delimiter cannot be part of it. */
static bool may_be_plain(const sm_table_chunks *chunks)
{
    const sm_cell_rules *rules = chunks->rules;
    const sm_csv *csv = rules->columns->csv;
    return !rules->has_text && csv->columns <= chunks->chunk_bytes &&
           csv->dialect.delimiter != rules->mark && strchr(",;|\t ", csv->dialect.delimiter);
}

static const char *skip_text(const char *text, const char *end, char delimiter)
{
    while (text < end && *text != delimiter && *text != '\n' && *text != '\r' && *text != '"')
        text++;
    return text;
}

/* How many cells from `column` on can be scanned as numbers in one go. An id stands alone. */
static uint32_t run_of_numbers(const sm_table_columns *columns, uint32_t column)
{
    uint32_t last =
        column < columns->id ? sm_min(columns->id, columns->csv->columns) : columns->csv->columns;
    if (column == columns->id)
        last = column + 1;
    const bool *other = memchr(&columns->is_chosen[column], false, last - column);
    return (other ? (uint32_t)(other - columns->is_chosen) : last) - column;
}

/* Returns where the last cell ends, or NULL unless the cells are plain. */
static const char *scan_plain_cells(const sm_table_chunks *chunks, const char *text,
                                    const char *end, double *numbers, sm_cell *id)
{
    const sm_cell_rules *rules = chunks->rules;
    const sm_table_columns *columns = rules->columns;
    char delimiter = columns->csv->dialect.delimiter;
    for (uint32_t column = 0;; text++) {
        uint32_t run = run_of_numbers(columns, column);
        const char *start = text;
        text = run ? sm_scan_reals(text, end, rules->mark, delimiter, run, numbers + column)
                   : skip_text(text, end, delimiter);
        if (!text || text == end)
            return NULL;
        sm_cell cell = {start, (size_t)(text - start)};
        if (column == 0 && !run && sm_may_be_totals(&chunks->store->totals, cell))
            return NULL;
        if (column == columns->id)
            *id = cell;
        column += run ? run : 1;
        if (column == columns->csv->columns)
            return text;
        if (*text != delimiter)
            return NULL;
    }
}

/* The usual record needs no unquoting: it is one line with no quote, and its data are bare numbers.
 * Any other is left untouched, for the parser. So is one that the parser might have no room for. */
static bool keep_plain_record(const sm_table_chunks *chunks, chunk *own, const worker *tools)
{
    const sm_table_columns *columns = chunks->rules->columns;
    sm_csv_cursor *cursor = &own->cursor;
    double *values = next_values(chunks, own);
    sm_cell id = {"", 0};
    const char *end = scan_plain_cells(chunks, cursor->next, cursor->end, tools->numbers, &id);
    if (!values || !end)
        return false;
    end += *end == '\r' && end + 1 < cursor->end;
    size_t parsed_bytes =
        (size_t)(end - cursor->next) + (columns->csv->columns + 2) * sizeof(uint32_t);
    if (*end != '\n' || parsed_bytes > tools->record.capacity)
        return false;
    for (uint32_t index = 0; index < columns->count; index++) {
        values[index] = tools->numbers[columns->chosen[index]];
        if (!(fabs(values[index]) <= SM_LARGEST_VALUE))
            return false;
    }
    if (columns->id != SM_NO_COLUMN &&
        (sm_trimmed(id).length != id.length || !keep_id(chunks, own, id)))
        return false;
    own->rows++;
    cursor->next = end + 1;
    cursor->line++;
    return true;
}

static void convert_chunk(const sm_table_chunks *chunks, chunk *own, worker *tools)
{
    sm_dialect dialect = chunks->rules->columns->csv->dialect;
    /* Where most records are not plain, trying each is a waste. */
    unsigned tries = may_be_plain(chunks) ? PLAIN_TRIES : 0;
    while (own->cursor.next < own->limit) {
        if (tries > 0 && keep_plain_record(chunks, own, tools)) {
            tries = PLAIN_TRIES;
            continue;
        }
        tries -= tries > 0;
        sm_csv_cursor ahead = own->cursor;
        sm_parsed parsed = sm_parse_record(&ahead, dialect, &tools->record);
        if (parsed != SM_RECORD || !keep_record(chunks, own, &tools->record)) {
            own->stuck = parsed != SM_NO_RECORD;
            return;
        }
        own->cursor = ahead;
    }
}

static const char *next_line(const char *from, const char *end)
{
    while (from < end && *from != '\n' && (*from != '\r' || (from + 1 < end && from[1] == '\n')))
        from++;
    return from + (from < end);
}

static void divide(sm_table_chunks *chunks, sm_csv_cursor cursor)
{
    size_t bytes = sm_min((size_t)(cursor.end - cursor.next) / chunks->count, chunks->chunk_bytes);
    const char *start = cursor.next;
    for (unsigned index = 0; index < chunks->count; index++) {
        chunk *own = &chunks->converting[index];
        const char *share_end = cursor.next + (index + 1) * bytes;
        const char *limit = share_end < start ? start : next_line(share_end, cursor.end);
        *own = (chunk){.cursor = {start, cursor.end, cursor.last, 0, NULL},
                       .start = start,
                       .limit = limit,
                       .values = own->values,
                       .ids = own->ids};
        start = limit;
    }
    chunks->claimed = 0;
}

static void store_chunk(const chunk *own, uint32_t columns, sm_table_store *store)
{
    sm_write(&store->values, own->values, own->rows * columns * sizeof(double));
    for (const char *id = own->ids; id < own->ids + own->id_bytes;) {
        uint32_t length = 0;
        memcpy(&length, id, sizeof length);
        sm_add_string(&store->ids, id + sizeof length, length);
        id += sizeof length + length;
    }
    for (uint64_t row = 0; row < own->rows; row++)
        sm_add_to_totals(&store->totals, own->values + row * columns);
    store->rows += own->rows;
    store->missing_cells |= own->missing_cells;
}

static void store_waiting(sm_table_chunks *chunks)
{
    for (unsigned index = 0; index < chunks->waiting_count; index++)
        store_chunk(&chunks->waiting[index], chunks->rules->columns->count, chunks->store);
    chunks->waiting_count = 0;
}

static sm_status work_on_round(void *state, unsigned thread)
{
    sm_table_chunks *chunks = state;
    if (thread == 0)
        store_waiting(chunks);
    for (unsigned index; (index = chunks->claimed++) < chunks->count;) {
        chunk *own = &chunks->converting[index];
        convert_chunk(chunks, own, &chunks->workers[thread]);
        /* Then no later chunk can count. */
        if (own->cursor.next != own->limit)
            chunks->claimed = chunks->count;
    }
    return SM_OK;
}

sm_status sm_store_chunks(sm_job *job, sm_table_chunks *chunks, sm_csv *csv, bool *stuck)
{
    SM_TRY(sm_csv_fill(csv, chunks->count * chunks->chunk_bytes));
    divide(chunks, csv->cursor);
    SM_TRY(sm_parallel(job, work_on_round, chunks));
    chunk *round = chunks->converting;
    chunks->converting = chunks->waiting;
    chunks->waiting = round;
    const char *start = csv->cursor.next;
    *stuck = false;
    for (const chunk *own = round;
         own < round + chunks->count && own->start == csv->cursor.next && !*stuck; own++) {
        chunks->waiting_count++;
        csv->cursor.next = own->cursor.next;
        csv->cursor.line += own->cursor.line;
        csv->blank_rows += own->blank_rows;
        *stuck = own->stuck;
    }
    *stuck |= csv->cursor.next == start;
    if (*stuck)
        store_waiting(chunks);
    return SM_OK;
}
