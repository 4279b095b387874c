#include "cli/input.h"

#include "cli/settings.h"
#include "cli/terminal.h"
#include "io/tree.h"

#include <string.h>
#include <sys/stat.h>

sm_import_options input;

const option_group input_options = {
    "Input",
    (option_spec[]){
        {"format", "NAME",
         "npy, idx, fvecs, bvecs, ivecs, fbin, u8bin, i8bin, raw, npz, mtx, svmlight, cluto, "
         "edges, numbers, csv, tsv, lines, jsonl or documents",
         "by the name or the first bytes", .text = &input.format},
        {"dtype", "TYPE", "the type of a raw file's values, such as float32 or uint8",
         .text = &input.dtype},
        {"dims", "N", "the columns of a raw file", "none, so a raw file needs it",
         .count = &input.dims, .least = 1},
        {"columns", "LIST", "the table's columns to use, by name or number from 0", "all",
         .text = &input.columns},
        {"id-column", "COLUMN", "the column or JSON key whose values go into the results as ids",
         .text = &input.id_column},
        {"text-column", "COLUMN", "the column or JSON key that holds the documents",
         .text = &input.text_column},
        {"header", "auto|yes|no", "whether a table begins with the names of its columns",
         .choice = &input.header},
        {"keep-totals", NULL, "take a table's row as data even if it sums up the others",
         .flag = &input.keep_totals},
        {"encoding", "NAME", "the encoding of tables and text, as iconv names it", "UTF-8",
         .text = &input.encoding},
        {0},
    },
};

const option_group feature_options = {
    "Features",
    (option_spec[]){
        {"weighting", "none|tf|tfidf", "how counts are weighted", "tfidf for text, otherwise none",
         .choice = &input.weighting, .least = SM_NO_WEIGHTING},
        {"stem", "LANGUAGE", "reduce words to their stems, such as english", .text = &input.stem},
        {"stop-words", "FILE", "leave out the words in this file", .text = &input.stop_words},
        {"min-df", "X", "leave out terms in fewer documents: a count, or below 1 a fraction",
         "keep all", .number = &input.min_df},
        {"max-df", "X", "leave out terms in more documents: a count, or up to 1 a fraction",
         "keep all", .number = &input.max_df, .least = 1e-9},
        {"ngrams", "N", "compare runs of N characters, for names and product titles", "words",
         .count = &input.ngrams, .least = 1},
        {0},
    },
};

bool is_pipe(const char *path)
{
    struct stat status;
    path += *path == '@';
    return strcmp(path, "-") == 0 ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

static sm_status import(session *session, const sm_import_options *options, sm_imported *imported)
{
    for (size_t index = 0; index < options->path_count; index++)
        session->piped |= is_pipe(options->paths[index]);
    hold_notes(session);
    return sm_import(session->job, options, imported);
}

sm_status refuse_to_replace(const char *what, sm_error *error)
{
    return sm_fail(error, SM_WRONG_CALL,
                   "-o %s: the run reads %s, and would replace its own input; name another path",
                   settings.output, what);
}

sm_status check_not_replaced(const char *path, sm_error *error)
{
    const sm_publication *output = the_publication();
    if (sm_lies_within(path, output->target))
        return refuse_to_replace(path, error);
    if (output->file_name && sm_lies_within(output->target, path))
        return refuse_to_replace("it as a part of its folder", error);
    return SM_OK;
}

static void announce_input(session *session, const sm_imported *imported)
{
    char line[LINE_BYTES];
    phrase files = counted(imported->file_count, "file");
    if (imported->shape_unknown)
        snprintf(line, sizeof line, "Found %s.", files.text);
    else
        snprintf(line, sizeof line, "Found %s with %s and %s.", files.text,
                 counted(session->rows, "row").text, counted(session->columns, "column").text);
    announce(session, line);
}

sm_status import_input(session *session, sm_imported *imported)
{
    input.paths = session->call->operands;
    input.path_count = session->call->operand_count;
    input.file_flags = file_flags();
    input.in_memory = settings.io == IO_MEMORY;
    input.census = session->wants_census;
    for (size_t index = 0; index < input.path_count; index++)
        if (*input.paths[index] == '@')
            SM_TRY(check_not_replaced(input.paths[index] + 1, session->error));
    /* A model's own stop words may serve the model that replaces it. */
    if (input.stop_words && session->task->output == FILE_OUTPUT)
        SM_TRY(check_not_replaced(input.stop_words, session->error));
    SM_TRY(import(session, &input, imported));
    session->counted = imported->counted;
    session->shape_unknown = imported->shape_unknown;
    session->rows = imported->data.rows.count;
    session->columns = imported->data.rows.columns;
    for (size_t index = 0; index < imported->input_count; index++) {
        SM_TRY(check_not_replaced(imported->inputs[index].path, session->error));
        record_input(&session->summary, &imported->inputs[index]);
    }
    announce_input(session, imported);
    return SM_OK;
}

/* Readers suggest the input's options, which do not reach the files that go with it. */
static void replace_option_cure(sm_error *error)
{
    char *cure = NULL;
    for (char *next = error->message; (next = strstr(next, "; ")); next++)
        cure = next;
    if (cure && strstr(cure, " --"))
        snprintf(cure, sizeof error->message - (size_t)(cure - error->message),
                 "; save only the numbers, with no ids or index, as .npy or in UTF-8 with decimal "
                 "points");
}

static sm_status import_side_file(session *session, const char *role, const char *path,
                                  sm_content content, sm_imported *imported)
{
    sm_import_options options = {.paths = &path, .path_count = 1, .content = content};
    session->side_file = role;
    sm_status status = import(session, &options, imported);
    session->side_file = NULL;
    if (status == SM_BAD_INPUT)
        replace_option_cure(session->error);
    return status;
}

sm_status import_numbers(session *session, const char *role, const char *path,
                         sm_imported *imported)
{
    return import_side_file(session, role, path, SM_SOME_COLUMNS, imported);
}

sm_status import_weights(session *session, const char *path, sm_imported *imported)
{
    SM_TRY(check_not_replaced(path, session->error));
    return import_side_file(session, "weights", path, SM_ONE_COLUMN, imported);
}
