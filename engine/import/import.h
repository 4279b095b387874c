/* Turns the files that people have into a data set. Files that can be scanned in place are; all
 * others are streamed into scratch files. The job owns what is made, until it closes. */
#ifndef SM_ENGINE_IMPORT_IMPORT_H
#define SM_ENGINE_IMPORT_IMPORT_H

#include "engine/starmeans.h"

typedef enum sm_weighting {
    SM_DEFAULT_WEIGHTING, /* none for matrices and tables, tfidf for text */
    SM_NO_WEIGHTING,
    SM_TF,
    SM_TFIDF
} sm_weighting;

/* A file that goes with the input, such as its weights, is known to hold numbers. */
typedef enum sm_content {
    SM_ANY_CONTENT,
    SM_ONE_COLUMN,
    SM_SOME_COLUMNS
} sm_content;

/* Zero or NULL leaves an option at its default. Strings are as the user typed them. */
typedef struct sm_import_options {
    const char *const *paths; /* files, folders, "@list" or "-" */
    size_t path_count;
    unsigned file_flags; /* SM_DIRECT, SM_EVICT */
    bool in_memory;      /* load the rows into the workspace, or refuse */
    /* For k-means and assign on several ranks: each opens the files that are scanned in place
     * itself, and a part that it lacks has no file. Otherwise rank 0 sends all rows to all. */
    bool local_files;
    /* Optional: an empty place where the caller wants dense rows. The import may build them there
     * instead of on scratch, and otherwise leaves it untouched. */
    sm_array destination;
    /* For a dry run that sizes a refusal: read textual files to learn what they need. */
    bool census;
    sm_content content;
    const char *format;
    const char *dtype;
    uint32_t dims;
    uint64_t rows;   /* of an edge list */
    bool pairs_once; /* an edge is an entry of its lower row alone, not of both */
    sm_weighting weighting;
    bool keeps_idf; /* for sm_save_import_model */

    const char *columns;
    const char *id_column;
    const char *text_column;
    const char *encoding;
    unsigned header;  /* whether a table has one: 0 to detect it, 1 for yes, 2 for no */
    bool keep_totals; /* a table's rows are all data, even if one sums up the others */
    bool categories;  /* a table's text columns are categories, not mistakes (Gower) */

    const char *stem;
    const char *stop_words;
    double min_df; /* a count of documents, or below 1 a fraction of them */
    double max_df; /* a count of documents, or up to 1 a fraction of them */
    unsigned ngrams;

    const char *model; /* a result folder: treat the rows as its training rows were treated */
} sm_import_options;

typedef struct sm_input {
    const char *path;
    uint64_t first_row;
    uint64_t rows;
    uint64_t stamp; /* sm_path_stamp, before the file was read */
} sm_input;

/* How text becomes terms: as the options say, or the model. */
typedef struct sm_tokenizer {
    char stem[32]; /* the language; empty for none */
    unsigned ngrams;
    sm_strings stop_words; /* folded */
    uint64_t stop_count;
    uint64_t stop_bytes; /* with one more for each word */
} sm_tokenizer;

typedef struct sm_imported {
    sm_data data;
    const sm_input *inputs;
    size_t input_count;
    uint64_t file_count;     /* more than that where an input is a folder of documents */
    sm_weighting weighting;  /* the one applied */
    sm_array idf;            /* with SM_TFIDF, if kept: a double for each column */
    int first_index;         /* of svmlight files: 0 or 1; -1 for other formats */
    const char *text_column; /* the one used, if it was named */
    bool reordered;          /* a table's columns are not in the order of its file */
    bool headed;             /* a table has a header */
    bool counted;            /* by a census, which is not worth repeating */
    bool shape_unknown;      /* a dry run could not learn it without reading everything */
    sm_tokenizer tokenizer;
} sm_imported;

/* Between phases only, and on all ranks together. Ids, texts, names and inputs are on rank 0 alone.
 * In a dry run it gives the data's shape but no rows. */
sm_status sm_import(sm_job *job, const sm_import_options *options, sm_imported *imported);

/* Writes to the job's results what an import with `model` needs, if anything. */
sm_status sm_save_import_model(sm_job *job, const sm_imported *imported);

/* Fails if both are tables of one width, and `other` has a heading that differs from the input's.
 */
sm_status sm_check_headings(sm_job *job, const sm_data *input, const sm_data *other);

/* Where the rows of a .npy file go: the `destination` that saves sm_convert from copying them. */
sm_array sm_npy_rows(const sm_file *file);

/* Writes the rows to `file` as .npy, or as SciPy's .npz. */
sm_status sm_convert(sm_job *job, const sm_data *data, const sm_file *file, bool npz);

#endif
