/* Finds a table's columns by their headings. */
#include "io/format/csv.h"

#include "io/format/number.h"

static uint32_t *bucket_of(const sm_csv *csv, sm_cell heading)
{
    return &csv->index.buckets[sm_hash_alike(heading) % (csv->columns / SM_BUCKET_COLUMNS + 1)];
}

void sm_csv_index(sm_csv *csv, sm_heading_index index)
{
    csv->index = index;
    for (uint32_t bucket = 0; bucket <= csv->columns / SM_BUCKET_COLUMNS; bucket++)
        index.buckets[bucket] = SM_NO_COLUMN;
    for (uint32_t column = csv->columns; column-- > 0;) {
        uint32_t *bucket = bucket_of(csv, sm_csv_heading(csv, column));
        index.links[column] = *bucket;
        *bucket = column;
    }
}

/* The columns that may have a heading come in rising order. */
static uint32_t search(const sm_csv *csv, sm_cell heading, uint32_t start,
                       bool (*matches)(sm_cell, const char *, size_t))
{
    const uint32_t *links = csv->index.links;
    uint32_t lowest = SM_NO_COLUMN;
    for (uint32_t column = links ? *bucket_of(csv, heading) : 0; column < csv->columns;
         column = links ? links[column] : column + 1) {
        if (!matches(sm_csv_heading(csv, column), heading.text, heading.length))
            continue;
        if (column >= start)
            return column;
        lowest = lowest == SM_NO_COLUMN ? column : lowest;
    }
    return lowest;
}

uint32_t sm_csv_search(const sm_csv *csv, sm_cell heading, uint32_t start)
{
    if (csv->headings.count == 0)
        return SM_NO_COLUMN;
    /* Many columns with one heading are mostly sought in order. */
    if (start < csv->columns &&
        sm_cell_is(sm_csv_heading(csv, start), heading.text, heading.length))
        return start;
    uint32_t column = search(csv, heading, start, sm_cell_is);
    return column != SM_NO_COLUMN ? column : search(csv, heading, start, sm_cell_is_like);
}

sm_status sm_csv_find_column(const sm_csv *csv, const char *option, const char *name, size_t length,
                             uint32_t *column)
{
    const sm_source *source = csv->source;
    sm_cell wanted = sm_trimmed((sm_cell){name, length});
    *column = sm_csv_search(csv, wanted, 0);
    if (*column != SM_NO_COLUMN) {
        uint32_t other = sm_csv_search(csv, wanted, *column + 1);
        if (other == *column)
            return SM_OK;
        return sm_fail(source->error, SM_BAD_INPUT,
                       "%s: columns %u and %u are both named '%.*s'; give %s a number",
                       source->name, *column, other, SM_SHOWN(wanted), option);
    }
    uint64_t number = 0;
    size_t prefix = strlen(SM_UNNAMED);
    if (wanted.length < prefix || memcmp(wanted.text, SM_UNNAMED, prefix) != 0)
        prefix = 0;
    if (sm_parse_unsigned(wanted.text + prefix, wanted.length - prefix, &number) &&
        number < csv->columns) {
        *column = (uint32_t)number;
        return SM_OK;
    }
    return sm_fail(source->error, SM_BAD_INPUT,
                   "%s: there is no column '%.*s'; give %s %s number from 0 to %u", source->name,
                   SM_SHOWN(wanted), option, csv->headings.count ? "a heading, or a" : "a",
                   csv->columns - 1);
}
