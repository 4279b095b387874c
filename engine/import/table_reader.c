#include "engine/import/table_reader.h"

#include "engine/arithmetic.h"

static sm_record take_record(sm_plan *plan, size_t bytes)
{
    bytes = sm_round_up(bytes, SM_CACHE_LINE);
    return (sm_record){.memory = sm_take(plan, "table cells", bytes, 1), .capacity = bytes};
}

void sm_take_csv(sm_plan *plan, sm_csv *csv, const sm_source *source)
{
    *csv = (sm_csv){0};
    csv->row = take_record(plan, source->capacity);
    csv->headings = take_record(plan, source->capacity / 2);
}

/* --format csv tells what a lone comma is, as does anything that needs a second column. */
static sm_lone_comma known_comma(const sm_importer *importer, const sm_csv *csv)
{
    const sm_import_options *options = importer->options;
    if (csv->columns > 0)
        return csv->columns == 1 ? SM_DECIMAL_COMMA : SM_DELIMITING_COMMA;
    if (options->content == SM_SOME_COLUMNS || options->format || options->id_column ||
        options->text_column || importer->model.columns > 1 ||
        (options->columns && strpbrk(options->columns, "1,")))
        return SM_DELIMITING_COMMA;
    return SM_UNCLEAR_COMMA;
}

sm_status sm_open_table(sm_walk *walk, sm_csv *csv, const char *heading)
{
    const sm_importer *importer = walk->importer;
    const sm_import_options *options = importer->options;
    sm_csv_options how = {.tabs = importer->format == SM_TSV,
                          .header = (sm_header)options->header,
                          .one_column = options->content == SM_ONE_COLUMN,
                          .comma = known_comma(importer, csv),
                          .exact_cells = options->id_column != NULL,
                          .heading = heading,
                          .names = importer->model.names,
                          .name_count = importer->model.headed ? importer->model.columns : 0};
    bool first = csv->columns == 0;
    SM_TRY(sm_csv_open(csv, &walk->source, &how));
    bool header = csv->headings.count > 0;
    if (csv->title_lines > 0 && (first || !header))
        sm_note(importer->job, "%s: the table begins on line %" PRIu64 "; what is above is a title",
                walk->source.name, csv->line);
    if (first && csv->doubtful)
        sm_note(importer->job, "%s: line %" PRIu64 " is taken as %s; if not, give --header %s",
                walk->source.name, csv->line, header ? "the header" : "a row",
                header ? "no" : "yes");
    if (first && csv->doubtful_commas)
        sm_note(importer->job, "%s is read as two columns; for decimal commas, give --format tsv",
                walk->source.name);
    return SM_OK;
}

void sm_note_blank_rows(const sm_job *job, const sm_csv *csv)
{
    if (csv->blank_rows > 0)
        sm_note(job, "skipped %" PRIu64 " blank row%s, which row numbers do not count",
                csv->blank_rows, csv->blank_rows == 1 ? "" : "s");
}
