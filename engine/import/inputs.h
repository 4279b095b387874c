/* The files of an import: listing them, opening them and telling their formats. */
#ifndef SM_ENGINE_IMPORT_INPUTS_H
#define SM_ENGINE_IMPORT_INPUTS_H

#include "engine/import/importer.h"
#include "io/format/paths.h"
#include "io/format/pipe.h"

/* In the list on scratch, before each path. */
typedef struct sm_listed {
    uint32_t argument;
    uint16_t length;
    uint16_t within; /* where the path within a folder begins */
} sm_listed;

typedef struct sm_inputs {
    sm_volume closer; /* lets the job close the files, and fail if one has changed */
    sm_error *error;
    sm_format chosen; /* by --format, or SM_DOCUMENTS for a folder of them */
    sm_input *inputs; /* for each file; for documents, which may be millions, for each argument */
    size_t count;
    sm_array list; /* of documents */
    uint64_t list_bytes;
    bool piped;

    sm_file current; /* open while it has a backend */
    sm_pipe *pipe;
    iconv_t decoder;
    sm_file *files; /* for each input: those that are scanned in place */
    sm_part *parts;
    char path[SM_PATH_BYTES];
} sm_inputs;

/* Makes importer->inputs, with no files yet. */
sm_status sm_begin_inputs(sm_importer *importer);

/* Expands the options' paths. With `lenient`, files that are not there stay in the list. */
sm_status sm_list_inputs(sm_importer *importer, bool lenient);

/* Memory for a pipe, and for `files` and `parts`. Only between phases. */
sm_status sm_expect_pipe(sm_importer *importer);
sm_status sm_expect_parts(sm_importer *importer);

/* Opens `current`, unless it is open still. */
sm_status sm_open_input(sm_importer *importer, const char *path);
void sm_close_input(sm_inputs *inputs);

/* Closes the files that are scanned in place too. */
void sm_close_inputs(sm_inputs *inputs);

/* Opens an input and a source on it, ready for the reader of its format. */
sm_status sm_begin_input(sm_importer *importer, const char *path, sm_source *source,
                         sm_format *format);

/* Sets importer->format. The first file stays open, since a pipe can be opened only once. */
sm_status sm_recognize_inputs(sm_importer *importer);

/* For a later file whose format does not go with the first's. */
sm_status sm_fail_mixed(const sm_importer *importer, const char *name, sm_format format);

/* Counts the stored bytes that a source has taken since `reported`. */
sm_status sm_report_source(sm_job *job, unsigned thread, const sm_source *source,
                           uint64_t *reported);

/* As sm_take_source, for any thread. */
void sm_take_source_for(sm_plan *plan, unsigned thread, sm_source *source, size_t capacity);

/* Copies the next path of the list into inputs->path. */
sm_status sm_next_listed(sm_inputs *inputs, sm_reader *list, sm_listed *listed);

/* Runs a phase, but in a dry run only describes it. */
sm_status sm_run_or_describe(sm_job *job, sm_phase *phase);

/* Runs a phase, and in a dry run describes it as well. */
sm_status sm_run_described(sm_job *job, sm_phase *phase);

#endif
