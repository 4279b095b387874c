/* From the paths that the user gave to a list of files. The list is made on scratch, and stays
 * there if the files are documents. */
#include "engine/import/inputs.h"

#include "engine/arithmetic.h"
#include "engine/import/builders.h"
#include "io/descriptor.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

typedef struct listing {
    sm_importer *importer;
    bool lenient;
    uint32_t argument;

    bool has_lists; /* this and the next three are known before the phase */
    bool has_data_files;
    uint64_t folder_files;
    size_t longest_within;

    sm_source source;
    sm_sorter *sorter;
    const sm_file *runs[2];
    uint64_t *key;
    sm_writer writer;
    sm_reader reader;
    char *paths;
} listing;

static bool is_folder(const char *path)
{
    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t bytes = 0;
    return sm_examine_path(path, &kind, &bytes) == 0 && kind == SM_FOLDER;
}

static sm_status count_file(void *context, const char *within, uint64_t bytes)
{
    (void)bytes;
    listing *listing = context;
    listing->folder_files++;
    listing->longest_within = sm_max(listing->longest_within, strlen(within));
    listing->has_data_files |= sm_format_of_path(within) != SM_UNKNOWN_FORMAT;
    return sm_progress(listing->importer->job, 0, 0);
}

static sm_status survey(listing *listing, const char *path)
{
    sm_importer *importer = listing->importer;
    sm_error *error = importer->job->error;
    if (path[0] == '@') {
        listing->has_lists = true;
        return sm_expect_pipe(importer);
    }
    if (!is_folder(path))
        return SM_OK;
    uint64_t before = listing->folder_files;
    SM_TRY(sm_visit_folder(path, count_file, listing, error));
    if (listing->folder_files == before)
        return sm_fail(error, SM_BAD_INPUT, "%s: the folder holds no files", path);
    return SM_OK;
}

/* A path as big-endian words, with at least one zero at its end, sorts as its bytes do. */
static sm_sorter_shape key_shape(const listing *listing)
{
    size_t words = listing->longest_within / sizeof(uint64_t) + 1;
    return (sm_sorter_shape){words * sizeof(uint64_t), (unsigned)words};
}

static void lay_out_listing(sm_plan *plan, void *state)
{
    listing *listing = state;
    sm_take_writer(plan, 0, &listing->writer, SM_BLOCK_BYTES);
    if (listing->has_lists)
        sm_take_source(plan, &listing->source, 0);
    if (listing->folder_files == 0)
        return;
    sm_take(plan, "libraries", SM_FOLDER_LIBRARY_BYTES, 1);
    listing->key = sm_take(plan, "inputs", 1, key_shape(listing).record_bytes);
    listing->sorter = sm_take_sorter(plan, 0, key_shape(listing), listing->folder_files,
                                     sm_min(plan->room, plan->job->touchable));
}

static sm_status add_file(listing *listing, const char *path, size_t within)
{
    sm_importer *importer = listing->importer;
    sm_path_kind kind = SM_PLAIN_FILE;
    uint64_t bytes = 0;
    size_t length = strlen(path);
    int code = length < SM_PATH_BYTES ? sm_examine_path(path, &kind, &bytes) : -ENAMETOOLONG;
    if (code == 0 && kind == SM_FOLDER)
        code = -EISDIR;
    if (code < 0 && !(code == -ENOENT && listing->lenient))
        return sm_fail_io(importer->job->error, path, "open", code);
    importer->inputs->piped |= code == 0 && kind == SM_PIPE;
    importer->file_count++;
    importer->file_bytes += bytes;
    sm_listed listed = {listing->argument, (uint16_t)length, (uint16_t)within};
    sm_write(&listing->writer, &listed, sizeof listed);
    sm_write(&listing->writer, path, length);
    return sm_progress(importer->job, 0, 0);
}

static sm_status add_list(listing *listing, const char *path)
{
    sm_importer *importer = listing->importer;
    sm_source *source = &listing->source;
    uint64_t before = importer->file_count;
    SM_TRY(sm_open_input(importer, path));
    SM_TRY(sm_source_open(source, &importer->inputs->current));
    SM_TRY(sm_source_begin_text(source, NULL));
    for (;;) {
        char *line = NULL;
        size_t length = 0;
        SM_TRY(sm_source_line(source, &line, &length));
        if (!line)
            break;
        if (strlen(line) < length)
            return sm_fail(source->error, SM_BAD_INPUT,
                           "%s: line %" PRIu64 " is not a path; a list has one path a line", path,
                           source->line);
        while (length > 0 && strchr(" \t", line[length - 1]))
            line[--length] = '\0';
        if (length > 0)
            SM_TRY(add_file(listing, line, 0));
    }
    sm_source_close(source);
    sm_close_input(importer->inputs);
    if (importer->file_count == before)
        return sm_fail(source->error, SM_BAD_INPUT, "%s: the list names no files", path);
    return SM_OK;
}

static sm_status sort_file(void *context, const char *within, uint64_t bytes)
{
    (void)bytes;
    listing *listing = context;
    sm_sorter_shape shape = key_shape(listing);
    if (strlen(within) > listing->longest_within)
        return sm_fail(listing->importer->job->error, SM_IO_FAILED,
                       "%s: the file appeared while its folder was being listed", within);
    strncpy((char *)listing->key, within, shape.record_bytes);
    for (unsigned word = 0; word < shape.key_words; word++)
        listing->key[word] = be64toh(listing->key[word]);
    return sm_sorter_add(listing->sorter, listing->key, 1);
}

static sm_status add_folder(listing *listing, const char *folder)
{
    sm_job *job = listing->importer->job;
    char *path = listing->importer->inputs->path;
    for (size_t index = 0; index < 2 && !listing->runs[index]; index++)
        SM_TRY(sm_scratch_file(job, &listing->runs[index]));
    sm_sorter_start(listing->sorter, listing->runs[0], listing->runs[1]);
    SM_TRY(sm_visit_folder(folder, sort_file, listing, job->error));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (;;) {
        const void *record = NULL;
        SM_TRY(sm_sorter_next(listing->sorter, &record));
        if (!record)
            return SM_OK;
        for (unsigned word = 0; word < key_shape(listing).key_words; word++)
            listing->key[word] = htobe64(((const uint64_t *)record)[word]);
        snprintf(path, SM_PATH_BYTES, "%s%s%s", folder, slash, (const char *)listing->key);
        SM_TRY(add_file(listing, path, strlen(folder) + strlen(slash)));
    }
}

static sm_status list_files(sm_job *job, void *state)
{
    listing *listing = state;
    const sm_import_options *options = listing->importer->options;
    SM_TRY(sm_start_scratch(job, &listing->writer));
    for (; listing->argument < options->path_count; listing->argument++) {
        const char *path = options->paths[listing->argument];
        if (path[0] == '@')
            SM_TRY(add_list(listing, path + 1));
        else if (listing->folder_files && is_folder(path))
            SM_TRY(add_folder(listing, path));
        else
            SM_TRY(add_file(listing, path, 0));
    }
    listing->importer->inputs->list = listing->writer.array;
    listing->importer->inputs->list_bytes = sm_writer_length(&listing->writer);
    return sm_writer_flush(&listing->writer);
}

sm_status sm_next_listed(sm_inputs *inputs, sm_reader *list, sm_listed *listed)
{
    SM_TRY(sm_reader_copy(list, listed, sizeof *listed));
    inputs->path[listed->length] = '\0';
    return sm_reader_copy(list, inputs->path, listed->length);
}

static void lay_out_loading(sm_plan *plan, void *state)
{
    sm_take_reader(plan, 0, &((listing *)state)->reader, SM_BLOCK_BYTES);
}

static sm_status load_paths(sm_job *job, void *state)
{
    (void)job;
    listing *listing = state;
    sm_inputs *inputs = listing->importer->inputs;
    sm_reader_start(&listing->reader, inputs->list, 1, 0, inputs->list_bytes);
    for (size_t index = 0; index < inputs->count; index++) {
        sm_listed listed;
        SM_TRY(sm_next_listed(inputs, &listing->reader, &listed));
        inputs->inputs[index].path = listing->paths;
        inputs->inputs[index].stamp = strcmp(inputs->path, "-") ? sm_path_stamp(inputs->path) : 0;
        listing->paths = stpcpy(listing->paths, inputs->path) + 1;
    }
    return SM_OK;
}

static sm_status keep_inputs(listing *listing)
{
    sm_importer *importer = listing->importer;
    sm_job *job = importer->job;
    sm_inputs *inputs = importer->inputs;
    bool documents = inputs->chosen == SM_DOCUMENTS;
    size_t count = documents ? importer->options->path_count : importer->file_count;
    void *memory = NULL;
    SM_TRY(sm_keep(job, "inputs", count, sizeof *inputs->inputs, &memory));
    inputs->inputs = memory;
    inputs->count = count;
    if (documents) {
        for (size_t index = 0; index < count; index++)
            inputs->inputs[index].path = importer->options->paths[index];
        return SM_OK;
    }
    SM_TRY(sm_keep(job, "inputs", inputs->list_bytes, 1, &memory));
    listing->paths = memory;
    SM_TRY(sm_phase_run(job, &(sm_phase){.name = "import", lay_out_loading, load_paths, listing}));
    const sm_file *list = inputs->list.file;
    inputs->list.file = NULL;
    return sm_close_file(job, list);
}

sm_status sm_list_inputs(sm_importer *importer, bool lenient)
{
    sm_job *job = importer->job;
    const sm_import_options *options = importer->options;
    sm_inputs *inputs = importer->inputs;
    if (options->path_count == 0)
        return sm_fail(job->error, SM_WRONG_CALL, "no input was named");
    listing listing = {.importer = importer, .lenient = lenient};
    for (size_t index = 0; index < options->path_count; index++)
        SM_TRY(survey(&listing, options->paths[index]));
    if (inputs->chosen == SM_UNKNOWN_FORMAT && listing.folder_files && !listing.has_data_files &&
        !options->dtype)
        inputs->chosen = SM_DOCUMENTS;

    SM_TRY(sm_phase_run(job, &(sm_phase){.name = "import", lay_out_listing, list_files, &listing}));
    for (size_t index = 0; index < 2 && listing.runs[index]; index++)
        SM_TRY(sm_close_file(job, listing.runs[index]));
    if (inputs->piped) {
        importer->file_bytes = 0;
        SM_TRY(sm_expect_pipe(importer));
    }
    return keep_inputs(&listing);
}
