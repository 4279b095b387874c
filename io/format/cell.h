/* A table's cell, and what its text means. */
#ifndef SM_IO_FORMAT_CELL_H
#define SM_IO_FORMAT_CELL_H

#include "io/format/utf8.h"

#include <stdint.h>

typedef struct sm_cell {
    const char *text; /* not terminated */
    size_t length;
} sm_cell;

/* For "%.*s" in a message: the start of the cell. */
#define SM_SHOWN(cell) sm_shown_length(cell), (cell).text
int sm_shown_length(sm_cell cell);

sm_cell sm_trimmed(sm_cell cell);
bool sm_cell_is(sm_cell cell, const char *text, size_t length);

/* The same, but for the case of ASCII letters. */
bool sm_cell_is_like(sm_cell cell, const char *text, size_t length);

/* Equal for cells that are like each other. */
uint32_t sm_hash_alike(sm_cell cell);

static inline bool sm_is_utf8(sm_cell cell)
{
    return sm_is_text(cell.text, cell.length);
}

/* The rest take trimmed cells. */

/* Empty, or a word that spreadsheets, R, pandas or databases write for a missing value. */
bool sm_is_missing(sm_cell cell);

/* A number with this decimal mark, or TRUE or FALSE as 1 or 0. */
bool sm_parse_cell(sm_cell cell, char mark, double *value);

/* What a spreadsheet's row of totals begins with. */
bool sm_is_total(sm_cell cell);

/* A heading such as id, customer_id, userId or index. */
bool sm_is_id_heading(sm_cell cell);

#endif
