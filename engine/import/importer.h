/* What the driver hands to the importer of a format, and the walk over the inputs. The job owns
 * all of it. The driver closes the files, also after a failure. */
#ifndef SM_ENGINE_IMPORT_IMPORTER_H
#define SM_ENGINE_IMPORT_IMPORTER_H

#include "engine/import/import.h"
#include "engine/plan.h"
#include "io/format/format.h"
#include "io/format/source.h"

/* What the rows of an earlier result were made with. */
typedef struct sm_import_model {
    bool present;
    sm_data_kind kind;
    uint32_t columns;
    sm_weighting weighting;
    int first_index; /* of svmlight files: 0 or 1; -1 for other formats */
    sm_array idf;    /* with SM_TFIDF: a double for each column */
    const char *text_column;
    bool reordered;
    bool headed;       /* the names below are from a header, even if they are numbers */
    const char *names; /* a table's headings, one after the other, each ended by a zero; or NULL */
} sm_import_model;

typedef struct sm_importer {
    sm_job *job;
    const sm_import_options *options; /* with the model's text column, if the user named none */
    /* The importer fills in data.rows, kind, ids, texts, names and categorical, and shape_unknown.
     * `weighting` is settled beforehand: the text importer applies it and sets `idf`, and for all
     * others the driver does. */
    sm_imported *imported;
    sm_format format; /* of the first file */
    uint64_t file_count;
    uint64_t file_bytes; /* of all files as they are stored; 0 if one is a pipe */
    sm_import_model model;
    sm_part part; /* for dense rows in one scratch file */
    struct sm_inputs *inputs;
} sm_importer;

/* Whether the files are too short to start threads for. */
static inline bool sm_is_small(const sm_importer *importer)
{
    return importer->file_bytes > 0 && importer->file_bytes < (uint64_t)256 * 1024;
}

/* The files in order, on thread 0. The driver has begun a pass that counts their stored bytes. */
typedef struct sm_walk {
    sm_importer *importer;
    sm_source source;   /* at the start of the current file */
    const char *within; /* the file's path within the folder that was named, or else its path */
    uint64_t opened;    /* 1 for the first file */
    size_t input;
    uint64_t reported_bytes;
    sm_reader list;
} sm_walk;

/* The source's buffer gets an eighth of the room, up to SM_LONGEST_LINE. */
void sm_take_walk(sm_plan *plan, sm_walk *walk, sm_importer *importer);

/* Records that the files so far held `rows` rows in all, and opens the next one if there is
 * `more`. */
sm_status sm_walk_next(sm_walk *walk, uint64_t rows, bool *more);

/* Reports progress. Call it every so often, since it also notices a cancelled job. */
sm_status sm_walk_progress(sm_walk *walk);

/* Whether the caller has a place for the dense rows, and nothing will change them. */
bool sm_has_destination(const sm_importer *importer);

/* Points a writer at that place, if the rows are the `whole` data set, or else at a new scratch
 * file. */
sm_status sm_start_dense(const sm_importer *importer, bool whole, sm_writer *writer);

/* Opens a file that is not an input, such as a list of stop words, until the job ends. With a
 * `folder`, such as options->model, `name` is inside it. Only between phases. */
sm_status sm_open_side_file(sm_importer *importer, const char *folder, const char *name,
                            const sm_file **file);

/* A source for such a file, on thread 0. */
void sm_take_source(sm_plan *plan, sm_source *source, size_t capacity);

/* The importers that the driver calls between phases, on rank 0. In a dry run they describe their
 * phases, write nothing, and set what they know of the shape, or `shape_unknown`. */

/* SM_CSV and SM_TSV without a text column. With a model, takes the columns of its `names`. */
sm_status sm_import_table(sm_importer *importer);

/* SM_LINES, SM_JSON_LINES, SM_DOCUMENTS, and SM_CSV and SM_TSV with a text column. */
sm_status sm_import_text(sm_importer *importer);

/* Writes the vocabulary and the options that shaped it to the job's results, between phases. The
 * driver saves the weighting, the idf and the text column. */
sm_status sm_save_text_model(sm_job *job, const sm_imported *imported);

#endif
