/* summary.json. It opens with a short head of facts. The lists that follow can be longer than any
 * budget, so they wait in a scratch file, and a reader can take the head alone. */
#ifndef SM_CLI_SUMMARY_H
#define SM_CLI_SUMMARY_H

#include "cli/options.h"
#include "engine/import/import.h"

#include <jansson.h>
#include <stdio.h>

enum {
    SUMMARY_FORMAT = 1
};

/* All zeros is a summary that keeps nothing. A failure to keep an item shows when it is written. */
typedef struct summary {
    FILE *spool; /* a line for each item: the number of its list, then its JSON */
} summary;

sm_status open_summary(summary *summary, sm_volume *scratch, sm_error *error);
void close_summary(summary *summary);

void record_note(summary *summary, const char *text);
void record_input(summary *summary, const sm_input *input);
void record_pass(summary *summary, const sm_pass *pass);

double to_microseconds(double seconds);

/* A string of any bytes: those that are not UTF-8 become replacement characters. */
json_t *json_of_text(const char *text);

/* The caller checks `stream` for errors. */
sm_status print_summary(const summary *summary, json_t *head, const command *command, FILE *stream,
                        sm_error *error);

/* Writes summary.json in `folder`, through to the disk. */
sm_status save_summary(const summary *summary, json_t *head, const command *command,
                       const char *folder, sm_error *error);

/* The head of an earlier result's summary. The caller releases it with json_decref. */
sm_status load_summary_head(const char *folder, json_t **head, sm_error *error);

/* Moves to the value of the first key of this name, if there is one. */
bool seek_summary_key(FILE *summary, const char *key);

/* A stream with a descriptor of its own, or NULL with errno set. */
FILE *open_stream_on(const sm_file *file, const char *mode);

/* Closes a file that was written, once it is on the disk. */
sm_status close_durably(FILE *file, const char *name, sm_error *error);

/* Opens one of a result's text files, with a mode of fopen. */
sm_status open_in_folder(const char *folder, const char *name, const char *mode, FILE **file,
                         sm_error *error);

#endif
