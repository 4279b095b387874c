#include "engine/import/pieces.h"

#include "engine/arithmetic.h"
#include "engine/conveyor.h"

#include <stdalign.h>

enum {
    LEAST_PIECE_BYTES = 256,
    EFFICIENT_PIECE_BYTES = 128 * 1024
};

typedef struct sm_piece {
    alignas(SM_CACHE_LINE) sm_entries entries;
    char *text;
    size_t bytes;
    sm_entry *list;
    uint64_t lines; /* comments included */
    bool read;      /* ahead of its turn, and without a fault */
} piece;

typedef struct reading {
    const sm_pieces *pieces;
    sm_entries *file;
} reading;

/* An entry takes a digit and a blank at least, and two mirrored ones twice that. */
static size_t most_entries(const sm_pieces *pieces)
{
    return pieces->bytes / 2 + 2;
}

void sm_take_pieces(sm_plan *plan, sm_pieces *pieces, const sm_source *source)
{
    unsigned trays = sm_trays(plan->threads);
    pieces->bytes = sm_clamp(plan->room / 32 / trays, LEAST_PIECE_BYTES,
                             sm_min(source->capacity / 2, EFFICIENT_PIECE_BYTES));
    pieces->trays = sm_take(plan, "entries", trays, sizeof(piece));
    for (unsigned tray = 0; tray < trays; tray++) {
        piece *own = SM_SLOT(pieces->trays, tray);
        own->text = sm_take(plan, "lines", pieces->bytes, 1);
        own->list = sm_take(plan, "entries", most_entries(pieces), sizeof(sm_entry));
    }
}

static sm_status give_up(sm_entries *entries)
{
    (void)entries;
    return SM_NO_ROOM;
}

/* An empty piece stands for a line that is read from the source itself: one that is too long for a
 * piece, or the first, which may settle the file. */
static sm_status load_piece(void *state, sm_load *load)
{
    const reading *work = state;
    const sm_entries *file = work->file;
    piece *own = &work->pieces->trays[load->tray];
    *own = (piece){.entries = *file, .text = own->text, .list = own->list};
    if (file->settled || file->lines > 0)
        SM_TRY(sm_source_lines(file->source, own->text, work->pieces->bytes, &own->bytes));
    load->last = sm_source_is_over(file->source);
    load->borrows = own->bytes == 0;
    return SM_OK;
}

static sm_status read_ahead(void *state, sm_load *load)
{
    const reading *work = state;
    piece *own = &work->pieces->trays[load->tray];
    sm_entries *entries = &own->entries;
    if (!entries->settled || load->borrows)
        return SM_OK;
    sm_error ignored = {.status = SM_OK};
    sm_source source = sm_source_of_lines("", &ignored, 0, own->text, own->bytes);
    entries->source = &source;
    entries->list = own->list;
    entries->drain = give_up;
    entries->lines = entries->found = 0;
    own->read = sm_read_entries(entries) == SM_OK;
    own->lines = source.line;
    entries->source = NULL;
    return SM_OK;
}

static sm_status read_in_turn(sm_entries *file, const piece *own)
{
    sm_source *whole = file->source;
    sm_source source =
        sm_source_of_lines(whole->name, whole->error, whole->line, own->text, own->bytes);
    file->source = &source;
    sm_status status = sm_read_entries(file);
    file->source = whole;
    whole->line = source.line;
    return status;
}

static sm_status store_piece(void *state, sm_load *load)
{
    const reading *work = state;
    sm_entries *file = work->file;
    piece *own = &work->pieces->trays[load->tray];
    file->list = own->list;
    if (own->read && sm_join_entries(file, &own->entries)) {
        file->listed = own->entries.listed;
        file->source->line += own->lines;
    } else {
        SM_TRY(load->borrows ? sm_read_entry_line(file) : read_in_turn(file, own));
    }
    return file->drain(file);
}

sm_status sm_read_pieces(sm_job *job, const sm_pieces *pieces, sm_entries *file)
{
    static const sm_station stations[] = {
        {load_piece, 0}, {read_ahead, SM_ANY_THREAD}, {store_piece, 0}};
    file->capacity = most_entries(pieces);
    SM_TRY(sm_convey(job, stations, 3, &(reading){pieces, file}));
    return sm_end_entries(file);
}
