#include "engine/import/entry_scan.h"

#include "engine/import/store.h"

void sm_take_entry_scan(sm_plan *plan, sm_entry_scan *scan, const sm_rows *rows, bool listed_rows)
{
    *scan = (sm_entry_scan){rows, .listed_rows = listed_rows};
    sm_take_reader(plan, 0, &scan->starts, sm_stream_bytes(plan));
    sm_take_reader(plan, 0, &scan->indices, sm_stream_bytes(plan));
    sm_take_reader(plan, 0, &scan->values, sm_stream_bytes(plan));
    sm_reader_start(&scan->starts, rows->starts, listed_rows ? sizeof(uint32_t) : sizeof(uint64_t),
                    0, listed_rows ? rows->entries : rows->count + 1);
    sm_reader_start(&scan->indices, rows->indices, sizeof(uint32_t), 0, rows->entries);
    sm_reader_start(&scan->values, rows->values, sm_dtype_bytes(rows->dtype), 0, rows->entries);
}

static inline sm_status find_row(sm_entry_scan *scan, uint64_t entry, uint64_t *row)
{
    const void *record = NULL;
    if (scan->listed_rows) {
        SM_TRY(sm_reader_next(&scan->starts, &record));
        *row = *(const uint32_t *)record;
        return SM_OK;
    }
    for (; scan->next_start <= entry; scan->begun++) {
        SM_TRY(sm_reader_next(&scan->starts, &record));
        scan->next_start = *(const uint64_t *)record;
    }
    *row = scan->begun - 2;
    return SM_OK;
}

sm_status sm_scan_entries(sm_entry_scan *scan, sm_entry *entries, size_t most, size_t *count)
{
    /* The windows are equal, so the indices run out only where the values do. */
    const void *values = NULL;
    const void *indices = NULL;
    SM_TRY(sm_reader_take(&scan->values, most, &values, count));
    SM_TRY(sm_reader_take(&scan->indices, *count, &indices, count));
    for (size_t index = 0; index < *count; index++) {
        uint64_t row = 0;
        SM_TRY(find_row(scan, scan->done + index, &row));
        entries[index] = (sm_entry){row << 32 | ((const uint32_t *)indices)[index],
                                    sm_sparse_value(scan->rows->dtype, values, index)};
    }
    scan->done += *count;
    return SM_OK;
}
