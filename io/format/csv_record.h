/* One record of CSV or TSV from bytes in memory, through libcsv. The caller supplies the memory
 * that its cells are unquoted into, and nothing is allocated. */
#ifndef SM_IO_FORMAT_CSV_RECORD_H
#define SM_IO_FORMAT_CSV_RECORD_H

#include "io/format/cell.h"

#include <stdint.h>

enum {
    SM_MOST_CELLS = 1 << 20
};

/* The cells' text fills the memory from the front, and the offsets of their ends from the back. */
typedef struct sm_record {
    char *memory;
    size_t capacity; /* a multiple of 4 */
    uint32_t count;
} sm_record;

static inline sm_cell sm_record_cell(const sm_record *record, uint32_t index)
{
    const uint32_t *ends = (const uint32_t *)(record->memory + record->capacity) - 1 - index;
    return (sm_cell){record->memory + ends[0], ends[-1] - ends[0]};
}

/* False if the copy's memory is too small. */
bool sm_copy_record(sm_record *copy, const sm_record *record);

/* Whether some cell has this text, apart from spaces around it and the case of ASCII letters. */
bool sm_record_holds(const sm_record *record, sm_cell text);

/* One more than the index of the last cell that holds more than spaces. */
uint32_t sm_record_extent(const sm_record *record);

typedef struct sm_dialect {
    char delimiter;
    bool keep_spaces; /* around cells that are not quoted; this is slower */
} sm_dialect;

typedef struct sm_csv_cursor {
    const char *next;
    const char *end;
    bool last;             /* nothing follows `end` */
    uint64_t line;         /* those before `next` */
    const char *line_feed; /* the parser's; NULL at first */
} sm_csv_cursor;

typedef enum sm_parsed {
    SM_RECORD,      /* which has no cells if the line is empty */
    SM_NO_RECORD,   /* the bytes end first */
    SM_RECORD_FULL, /* its memory is too small, or it has SM_MOST_CELLS cells already */
    SM_STRAY_QUOTE, /* text follows a closing quote */
    SM_OPEN_QUOTE
} sm_parsed;

/* Moves the cursor only if it gives SM_RECORD. */
sm_parsed sm_parse_record(sm_csv_cursor *cursor, sm_dialect dialect, sm_record *record);

#endif
