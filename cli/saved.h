/* Reads back the tables and the summary of a result. Either can be longer than memory, so a visitor
 * sees one item at a time, which is valid only during the call. */
#ifndef SM_CLI_SAVED_H
#define SM_CLI_SAVED_H

#include "cli/terminal.h"

#include <jansson.h>

enum {
    KEPT_CELLS = 20,
    KEPT_CHARACTERS = 120
};

/* The first cells of a line, each cut as by `excerpt`. Those that it lacks are empty. */
typedef struct saved_line {
    size_t count; /* of all its cells */
    char cells[KEPT_CELLS][4 * KEPT_CHARACTERS + 8];
} saved_line;

/* Gives false for a line that starmeans cannot have written. */
typedef bool line_visitor(void *context, const saved_line *header, const saved_line *line);

sm_status read_saved_table(const char *folder, const char *name, line_visitor *visit, void *context,
                           sm_error *error);

/* The cell under a heading, or "". */
const char *cell_under(const saved_line *header, const saved_line *line, const char *heading);

/* One of the lists that end a summary: "notes", "inputs" or "passes". */
typedef void item_visitor(void *context, const json_t *item);
sm_status read_saved_list(FILE *summary, const char *list, item_visitor *visit, void *context,
                          sm_error *error);
sm_status read_saved_passes(const char *folder, item_visitor *visit, void *context,
                            sm_error *error);

/* An object's member, or 0 and "" where it has none of the kind. */
double number_of(const json_t *object, const char *key);
uint64_t count_of(const json_t *object, const char *key);
const char *text_of(const json_t *object, const char *key);

#endif
