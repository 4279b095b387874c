/* The file formats, and how a file's name and first bytes tell them apart. */
#ifndef SM_IO_FORMAT_FORMAT_H
#define SM_IO_FORMAT_FORMAT_H

#include "io/format/source.h"

typedef enum sm_format {
    SM_UNKNOWN_FORMAT,
    SM_NPY,
    SM_IDX,
    SM_FVECS,
    SM_BVECS,
    SM_IVECS,
    SM_FBIN,
    SM_U8BIN,
    SM_I8BIN,
    SM_RAW,
    SM_NPZ,
    SM_MATRIX_MARKET, /* this and the rest are text */
    SM_SVMLIGHT,
    SM_CLUTO,
    SM_EDGE_LIST,
    SM_NUMBERS, /* rows of numbers between spaces */
    SM_CSV,     /* also with semicolons */
    SM_TSV,
    SM_LINES, /* a document a line */
    SM_JSON_LINES,
    SM_DOCUMENTS, /* a document a file */
    SM_FORMAT_COUNT
} sm_format;

static inline bool sm_is_textual(sm_format format)
{
    return format >= SM_MATRIX_MARKET;
}

static inline bool sm_is_table(sm_format format)
{
    return format == SM_CSV || format == SM_TSV;
}

/* As --format spells it. */
const char *sm_format_name(sm_format format);
sm_status sm_format_named(const char *name, sm_format *format, sm_error *error);

/* Both look at the ending of a path before any ".gz", in either case. */
bool sm_path_ends_with(const char *path, const char *ending);
sm_format sm_format_of_path(const char *path);

/* Corrects `format`, which may be unknown, by the magic bytes of a source that was just opened.
 * Fails, with a cure, on kinds of file that starmeans does not read. */
sm_status sm_recognize_magic(sm_source *source, sm_format *format);

/* Tells the format of text from its first lines, or fails if they could be read in two ways.
 * `format` comes in as a hint from the options: SM_CSV for some table, SM_LINES, or unknown. So
 * does the optional `heading`: a file that opens with it is a table. */
sm_status sm_recognize_text(sm_source *source, const char *heading, sm_format *format);

typedef enum sm_numbers_seen {
    SM_TOO_SHORT, /* to tell */
    SM_NO_NUMBERS,
    SM_ROWS_OF_NUMBERS /* below the first line, which may be a header */
} sm_numbers_seen;

sm_status sm_look_for_numbers(sm_source *source, sm_numbers_seen *seen);

#endif
