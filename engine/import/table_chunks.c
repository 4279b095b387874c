#include "engine/import/table_chunks.h"

#include "engine/arithmetic.h"

#include <stdalign.h>

enum {
    EFFICIENT_CHUNK_BYTES = 1024 * 1024
};

typedef struct sm_table_chunk {
    alignas(SM_CACHE_LINE) sm_csv_cursor cursor;
    const char *start;
    const char *limit; /* the chunk has the records that begin before this */
    bool stuck;
    sm_record record;
    uint64_t rows;
    uint64_t blank_rows;
    bool missing_cells;
    double *values; /* a cell takes a byte at least, so one for each byte will nearly always do */
    char *ids;      /* each is a uint32 length and its text */
    size_t id_bytes;
} chunk;

static size_t id_capacity(const sm_table_chunks *chunks)
{
    return 2 * chunks->chunk_bytes;
}

void sm_take_table_chunks(sm_plan *plan, sm_table_chunks *chunks, const sm_source *source,
                          const sm_cell_rules *rules)
{
    size_t blocks = sm_min(plan->room / 32, source->capacity) / plan->threads / SM_BLOCK_BYTES;
    size_t bytes = sm_clamp(blocks * SM_BLOCK_BYTES, SM_BLOCK_BYTES, EFFICIENT_CHUNK_BYTES);
    *chunks = (sm_table_chunks){.rules = rules, .chunk_bytes = bytes};
    chunks->chunks = sm_take(plan, "table rows", plan->threads, sizeof(chunk));
    for (unsigned thread = 0; thread < plan->threads; thread++) {
        chunk *own = SM_SLOT(chunks->chunks, thread);
        own->record = (sm_record){sm_take(plan, "table rows", bytes, 1), bytes, 0};
        own->values = sm_take(plan, "table rows", bytes, sizeof(double));
        own->ids = sm_take(plan, "table rows", id_capacity(chunks), 1);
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

static bool keep_record(const sm_table_chunks *chunks, chunk *own)
{
    const sm_table_columns *columns = chunks->rules->columns;
    const sm_record *record = &own->record;
    if (!sm_csv_is_row(columns->csv, record)) {
        bool blank = sm_record_extent(record) == 0;
        own->blank_rows += blank && record->count > 1;
        return blank;
    }
    if ((own->rows + 1) * columns->count > chunks->chunk_bytes || sm_may_be_totals(columns, record))
        return false;
    double *values = own->values + own->rows * columns->count;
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

static sm_status convert_chunk(void *state, unsigned thread)
{
    const sm_table_chunks *chunks = state;
    chunk *own = &chunks->chunks[thread];
    sm_dialect dialect = chunks->rules->columns->csv->dialect;
    for (sm_csv_cursor ahead = own->cursor; ahead.next < own->limit; own->cursor = ahead) {
        sm_parsed parsed = sm_parse_record(&ahead, dialect, &own->record);
        if (parsed != SM_RECORD || !keep_record(chunks, own)) {
            own->stuck = parsed != SM_NO_RECORD;
            break;
        }
    }
    return SM_OK;
}

static const char *next_line(const char *from, const char *end)
{
    while (from < end && *from != '\n' && (*from != '\r' || (from + 1 < end && from[1] == '\n')))
        from++;
    return from + (from < end);
}

static void divide(sm_table_chunks *chunks, unsigned threads, sm_csv_cursor cursor)
{
    size_t bytes = sm_min((size_t)(cursor.end - cursor.next) / threads, chunks->chunk_bytes);
    const char *start = cursor.next;
    for (unsigned thread = 0; thread < threads; thread++) {
        chunk *own = &chunks->chunks[thread];
        const char *limit = next_line(cursor.next + (thread + 1) * bytes, cursor.end);
        *own = (chunk){.cursor = {start, cursor.end, cursor.last, 0, NULL},
                       .start = start,
                       .limit = limit,
                       .record = own->record,
                       .values = own->values,
                       .ids = own->ids};
        start = limit;
    }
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
    store->rows += own->rows;
    store->missing_cells |= own->missing_cells;
}

sm_status sm_store_chunks(sm_job *job, sm_table_chunks *chunks, sm_csv *csv, sm_table_store *store,
                          bool *stuck)
{
    unsigned threads = sm_threads(job);
    SM_TRY(sm_csv_fill(csv, threads * chunks->chunk_bytes));
    divide(chunks, threads, csv->cursor);
    SM_TRY(sm_parallel(job, convert_chunk, chunks));
    const char *start = csv->cursor.next;
    *stuck = false;
    for (const chunk *own = chunks->chunks;
         own < chunks->chunks + threads && own->start == csv->cursor.next && !*stuck; own++) {
        store_chunk(own, chunks->rules->columns->count, store);
        csv->cursor.next = own->cursor.next;
        csv->cursor.line += own->cursor.line;
        csv->blank_rows += own->blank_rows;
        *stuck = own->stuck;
    }
    *stuck |= csv->cursor.next == start;
    return SM_OK;
}
