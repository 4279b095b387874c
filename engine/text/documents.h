/* Reads the documents of the inputs, whatever their format, a bundle at a time. The memory is a
 * phase's. */
#ifndef SM_ENGINE_TEXT_DOCUMENTS_H
#define SM_ENGINE_TEXT_DOCUMENTS_H

#include "engine/import/table_reader.h"
#include "io/format/json_lines.h"

/* A document, or one line of a file that is a document. */
typedef struct sm_passage {
    const char *text;
    const char *id; /* NULL for none */
    uint32_t length;
    uint32_t id_length;
    uint64_t line;
    uint32_t folded_end; /* the user's */
    bool unfinished;     /* its document goes on */
    bool json;           /* `text` is a line that is yet to be parsed */
} sm_passage;

/* Passages of one file. */
typedef struct sm_bundle {
    sm_passage *passages;
    size_t count;
    size_t most_passages;
    char *bytes;
    size_t used;
    size_t capacity;
    char file[512];
} sm_bundle;

typedef struct sm_documents {
    sm_importer *importer;
    sm_walk walk;
    uint64_t count;
    bool file_open;
    uint64_t file_bytes; /* of a file that is a document */
    sm_passage waiting;  /* read, and not yet in a bundle, unless its text is NULL */

    sm_csv csv;
    uint32_t text_column;
    uint32_t id_column;

    void *json_memory;
    size_t json_bytes;
    size_t longest_cost; /* of a line that thread 0 parses as it reads */
    size_t usual_cost;   /* of one that is left to any thread */
} sm_documents;

void sm_take_documents(sm_plan *plan, sm_documents *documents, sm_importer *importer);
void sm_take_bundle(sm_plan *plan, sm_bundle *bundle);

/* On thread 0. A passage that is too long for the bundle stays where it was read: then the bundle
 * `borrows`, and is valid only until the next call. */
sm_status sm_read_bundle(sm_documents *documents, sm_bundle *bundle, bool *last, bool *borrows);

/* On any thread: parses the passage if need be, and checks that it is text. */
sm_status sm_open_passage(const sm_documents *documents, const sm_bundle *bundle,
                          sm_passage *passage, sm_error *error);

/* Before the first bundle and after the last, or a failure. */
void sm_release_parser_memory(const sm_documents *documents);

#endif
