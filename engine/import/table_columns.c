#include "engine/import/table_columns.h"

#include "engine/arithmetic.h"
#include "engine/import/model.h"

#include <stdio.h>

enum {
    LISTED_BYTES = 200
};

void sm_take_table_columns(sm_plan *plan, sm_table_columns *columns, const sm_csv *csv)
{
    *columns = (sm_table_columns){.csv = csv, .id = SM_NO_COLUMN};
    columns->capacity = (uint32_t)sm_min(csv->row.capacity / sizeof(uint32_t), SM_MOST_CELLS) + 1;
    columns->chosen = sm_take(plan, "table cells", columns->capacity, sizeof(uint32_t));
    columns->is_chosen = sm_take(plan, "table cells", columns->capacity, sizeof(bool));
}

sm_cell sm_column_name(const sm_csv *csv, uint32_t column, char digits[SM_NUMBER_BYTES])
{
    sm_cell heading = sm_csv_heading(csv, column);
    if (heading.length > 0)
        return heading;
    return (sm_cell){digits, (size_t)(sm_print_unsigned(digits, column) - digits)};
}

void sm_list_column(sm_column_list *list, const sm_csv *csv, uint32_t column)
{
    char digits[SM_NUMBER_BYTES];
    sm_cell name = sm_column_name(csv, column, digits);
    char *end = list->text + list->length;
    size_t space = sizeof list->text - list->length;
    if (list->length < LISTED_BYTES)
        list->length +=
            (size_t)snprintf(end, space, "%s%.*s", list->count ? ", " : "", SM_SHOWN(name));
    else
        snprintf(end, space, " and %u more", ++list->unlisted);
    list->count++;
}

static void choose_none(sm_table_columns *columns)
{
    columns->count = 0;
    memset(columns->is_chosen, 0, columns->csv->columns);
}

static sm_status choose(sm_table_columns *columns, uint32_t column)
{
    const sm_source *source = columns->csv->source;
    if (columns->is_chosen[column])
        return sm_fail(source->error, SM_WRONG_CALL, "%s: --columns names column %u twice",
                       source->name, column);
    columns->is_chosen[column] = true;
    columns->chosen[columns->count++] = column;
    return SM_OK;
}

/* A heading may be the column's number, and would win over it. */
static sm_status refuse_unnamed(const sm_csv *csv, uint32_t column)
{
    char digits[SM_NUMBER_BYTES];
    bool taken = sm_csv_search(csv, sm_column_name(csv, column, digits), 0) != SM_NO_COLUMN;
    return sm_fail(csv->source->error, SM_BAD_INPUT,
                   "%s: column %u has no name, and may hold ids; give --id-column %s%u%s, or "
                   "choose the data with --columns",
                   csv->source->name, column, taken ? "'" SM_UNNAMED : "", column,
                   taken ? "'" : "");
}

static sm_status choose_all(sm_table_columns *columns)
{
    const sm_csv *csv = columns->csv;
    const sm_source *source = csv->source;
    choose_none(columns);
    for (uint32_t column = 0; column < csv->columns; column++) {
        sm_cell heading = sm_csv_heading(csv, column);
        if (column == columns->id)
            continue;
        if (csv->headings.count > 0 && heading.length == 0)
            return refuse_unnamed(csv, column);
        if (sm_is_id_heading(heading))
            return sm_fail(source->error, SM_BAD_INPUT,
                           "%s: column %u, '%.*s', is named like an id; name it with --id-column, "
                           "or choose the data with --columns",
                           source->name, column, SM_SHOWN(heading));
        SM_TRY(choose(columns, column));
    }
    return SM_OK;
}

/* "2-5", or "2-" for all from 2 on. */
static bool parse_range(sm_cell item, uint32_t count, uint64_t *first, uint64_t *last)
{
    const char *dash = memchr(item.text, '-', item.length);
    if (!dash || !sm_parse_unsigned(item.text, (size_t)(dash - item.text), first))
        return false;
    size_t rest = (size_t)(item.text + item.length - dash) - 1;
    *last = count - 1;
    return rest == 0 || sm_parse_unsigned(dash + 1, rest, last);
}

static sm_status choose_item(sm_table_columns *columns, sm_cell item)
{
    const sm_csv *csv = columns->csv;
    uint64_t first = 0;
    uint64_t last = 0;
    if (sm_csv_search(csv, item, 0) != SM_NO_COLUMN ||
        !parse_range(item, csv->columns, &first, &last)) {
        uint32_t column = 0;
        SM_TRY(sm_csv_find_column(csv, "--columns", item.text, item.length, &column));
        return choose(columns, column);
    }
    if (first > last || last >= csv->columns)
        return sm_fail(csv->source->error, SM_BAD_INPUT,
                       "%s: --columns %.*s is not a rising range within 0-%u", csv->source->name,
                       SM_SHOWN(item), csv->columns - 1);
    for (uint64_t column = first; column <= last; column++)
        SM_TRY(choose(columns, (uint32_t)column));
    return SM_OK;
}

static size_t longest_heading(const sm_csv *csv)
{
    size_t longest = 0;
    for (uint32_t column = 0; column < csv->columns; column++)
        longest = sm_max(longest, sm_csv_heading(csv, column).length);
    return longest;
}

/* An item ends at the next comma, unless a heading with commas goes on from there. */
static size_t item_length(const sm_csv *csv, const char *list, size_t longest)
{
    size_t length = strcspn(list, ",");
    for (size_t end = length; list[end] && end < longest;) {
        end += 1 + strcspn(list + end + 1, ",");
        uint32_t column = sm_csv_search(csv, (sm_cell){list, end}, 0);
        if (column != SM_NO_COLUMN && sm_cell_is(sm_csv_heading(csv, column), list, end))
            length = end;
    }
    return length;
}

static sm_status choose_listed(sm_table_columns *columns, const char *list)
{
    choose_none(columns);
    size_t longest = longest_heading(columns->csv);
    do {
        list += strspn(list, " ");
        sm_cell item = {list, item_length(columns->csv, list, longest)};
        if (item.length == 0)
            return sm_fail(columns->csv->source->error, SM_WRONG_CALL,
                           "--columns has an empty item; give names, numbers or ranges");
        SM_TRY(choose_item(columns, sm_trimmed(item)));
        list += item.length;
    } while (*list++ == ',');
    return SM_OK;
}

/* A column that had no heading goes by its number. The search begins after the last column found,
 * so that repeated headings match in order. */
static uint32_t find_trained(const sm_table_columns *columns, sm_cell name)
{
    const sm_csv *csv = columns->csv;
    uint64_t number = 0;
    bool numbered = sm_parse_unsigned(name.text, name.length, &number);
    uint32_t start = columns->count ? columns->chosen[columns->count - 1] + 1 : 0;
    uint32_t column = sm_csv_search(csv, name, start);
    if (column == SM_NO_COLUMN && numbered && number < csv->columns && number != columns->id &&
        sm_csv_heading(csv, (uint32_t)number).length == 0)
        column = (uint32_t)number;
    return column != SM_NO_COLUMN && !columns->is_chosen[column] ? column : SM_NO_COLUMN;
}

/* Whether the training columns had no headings, and were used in their file's order. */
static bool were_numbered_in_order(const sm_import_model *model)
{
    if (model->headed)
        return false;
    const char *name = model->names;
    for (uint64_t index = 0, least = 0; index < model->columns; index++) {
        uint64_t number = 0;
        if (!sm_parse_unsigned(name, strlen(name), &number) || number < least)
            return false;
        least = number + 1;
        name += strlen(name) + 1;
    }
    return true;
}

static sm_status choose_trained(sm_table_columns *columns, const sm_importer *importer)
{
    const sm_csv *csv = columns->csv;
    choose_none(columns);
    for (const char *name = importer->model.names; columns->count < importer->model.columns;
         name += strlen(name) + 1) {
        sm_cell wanted = {name, strlen(name)};
        uint32_t column = find_trained(columns, wanted);
        /* Where one side has no names, only the order can match them. */
        if (column == SM_NO_COLUMN &&
            (csv->headings.count == 0 ||
             (columns->count == 0 && were_numbered_in_order(&importer->model)))) {
            SM_TRY(sm_check_unnamed_columns(importer));
            return choose_all(columns);
        }
        if (column == SM_NO_COLUMN)
            return sm_fail(csv->source->error, SM_BAD_INPUT,
                           "%s: there is no column '%.*s', which the model in %s has; add it, or "
                           "give --columns in the model's order",
                           csv->source->name, SM_SHOWN(wanted), importer->options->model);
        SM_TRY(choose(columns, column));
    }
    return SM_OK;
}

static void tell(const sm_table_columns *columns, const sm_job *job)
{
    const sm_csv *csv = columns->csv;
    sm_column_list used = {0};
    sm_column_list ids = {0};
    sm_column_list others = {0};
    for (uint32_t index = 0; index < columns->count; index++)
        sm_list_column(&used, csv, columns->chosen[index]);
    for (uint32_t column = 0; column < csv->columns; column++)
        if (column == columns->id)
            sm_list_column(&ids, csv, column);
        else if (!columns->is_chosen[column])
            sm_list_column(&others, csv, column);
    sm_note(job, "columns used%s: %s%s%s%s%s", csv->headings.count ? "" : " (no header)", used.text,
            ids.count ? "; ids: " : "", ids.text, others.count ? "; left out: " : "", others.text);
}

sm_status sm_choose_columns(sm_table_columns *columns, const sm_importer *importer)
{
    const sm_import_options *options = importer->options;
    const char *id = options->id_column;
    if (id)
        SM_TRY(sm_csv_find_column(columns->csv, "--id-column", id, strlen(id), &columns->id));
    if (options->columns)
        SM_TRY(choose_listed(columns, options->columns));
    else
        SM_TRY(importer->model.names ? choose_trained(columns, importer) : choose_all(columns));
    if (columns->count == 0)
        return sm_fail(importer->job->error, SM_BAD_INPUT,
                       "%s: the ids are its only column; for text give --text-column",
                       columns->csv->source->name);
    importer->imported->headed = columns->csv->headings.count > 0;
    importer->imported->reordered = importer->model.reordered;
    for (uint32_t index = 1; index < columns->count; index++)
        importer->imported->reordered |= columns->chosen[index] < columns->chosen[index - 1];
    tell(columns, importer->job);
    return SM_OK;
}
