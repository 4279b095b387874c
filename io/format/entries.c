#include "io/format/entries.h"

#include "io/sizes.h"

#include <inttypes.h>

static uint64_t declared_lines(const sm_entries *entries)
{
    if (!entries->has_header)
        return UINT64_MAX;
    return entries->row_a_line ? entries->rows : entries->count;
}

static void add_lines(sm_entries *entries, uint64_t lines)
{
    entries->lines += lines;
    if (entries->row_a_line && !entries->has_header)
        entries->rows = entries->lines;
}

sm_status sm_list_triplet(sm_entries *entries, sm_triplet triplet)
{
    sm_symmetry symmetry = entries->triplets.symmetry;
    if (!entries->has_header)
        entries->rows = entries->columns =
            sm_max(entries->rows, sm_max(triplet.row, triplet.column) + 1);
    SM_TRY(sm_list_entry(entries, triplet.row, triplet.column, triplet.value));
    if (symmetry == SM_GENERAL || triplet.row == triplet.column)
        return SM_OK;
    return sm_list_entry(entries, triplet.column, triplet.row,
                         symmetry == SM_SKEW ? -triplet.value : triplet.value);
}

/* The usual triplet is bare numbers up to the line's ending, and is read in one sweep. This stops
 * at any other line, which is left to the format. */
__attribute__((flatten)) static sm_status read_plain_triplets(sm_entries *entries)
{
    const sm_triplet_form form = entries->triplets;
    sm_source *source = entries->source;
    char *next = source->next;
    uint64_t lines = 0;
    for (uint64_t most = declared_lines(entries) - entries->lines; lines < most; lines++) {
        sm_triplet triplet = {.value = 1};
        const char *end =
            sm_scan_triplet(next, source->stop, form.delimiter, form.fields == 3, &triplet);
        if (!end || source->stop - end < 2)
            break;
        end += *end == '\r';
        triplet.row -= form.first;
        triplet.column -= form.first;
        if (*end != '\n' || triplet.row >= form.most_rows || triplet.column >= form.most_columns ||
            !isfinite(triplet.value))
            break;
        SM_TRY(sm_list_triplet(entries, triplet));
        next += end + 1 - next;
    }
    source->next = next;
    source->line += lines;
    add_lines(entries, lines);
    return SM_OK;
}

sm_status sm_read_entry_line(sm_entries *entries)
{
    sm_words words;
    bool expected = entries->lines < declared_lines(entries);
    SM_TRY(
        sm_next_words(entries->source, entries->comments, entries->blank_rows && expected, &words));
    if (!words.next)
        return SM_OK;
    if (!expected)
        return sm_fail_word(&words, sm_next_word(&words), "no more than the header declares");
    SM_TRY(entries->read_line(entries, &words));
    add_lines(entries, 1);
    return SM_OK;
}

sm_status sm_read_entries(sm_entries *entries)
{
    while (!sm_source_is_over(entries->source)) {
        if (entries->triplets.delimiter)
            SM_TRY(read_plain_triplets(entries));
        SM_TRY(sm_read_entry_line(entries));
    }
    return SM_OK;
}

bool sm_join_entries(sm_entries *entries, sm_entries *piece)
{
    if (piece->lines > declared_lines(entries) - entries->lines)
        return false;
    for (size_t index = 0; entries->row_a_line && index < piece->listed; index++)
        piece->list[index].place += entries->lines << 32;
    entries->rows = sm_max(entries->rows, piece->rows);
    entries->columns = sm_max(entries->columns, piece->columns);
    entries->found += piece->found;
    entries->uses_index_zero |= piece->uses_index_zero;
    add_lines(entries, piece->lines);
    return true;
}

sm_status sm_end_entries(const sm_entries *entries)
{
    const sm_source *source = entries->source;
    if (!entries->has_header)
        return SM_OK;
    if (entries->lines < declared_lines(entries))
        return sm_fail_cut_short(source, entries->lines, declared_lines(entries),
                                 entries->row_a_line ? "rows" : "entries");
    if (!entries->row_a_line || entries->dense || entries->found == entries->count)
        return SM_OK;
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: the file has %" PRIu64 " entries, but its header declares %" PRIu64,
                   source->name, entries->found, entries->count);
}

sm_status sm_fail_cut_short(const sm_source *source, uint64_t found, uint64_t declared,
                            const char *things)
{
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: the file ends after %" PRIu64 " of the %" PRIu64
                   " %s that its header declares; was it cut short?",
                   source->name, found, declared, things);
}

sm_status sm_read_dense_line(sm_entries *entries, sm_words *words)
{
    uint32_t column = 0;
    for (; sm_words_left(words); column++) {
        double value = 0;
        SM_TRY(sm_next_real(words, &value));
        SM_TRY(sm_list_entry(entries, entries->lines, column, value));
    }
    if (entries->columns == 0)
        entries->columns = column;
    if (column == entries->columns)
        return SM_OK;
    const sm_source *source = entries->source;
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: line %" PRIu64 " has %u numbers, but the rows have %" PRIu64, source->name,
                   source->line, column, entries->columns);
}
