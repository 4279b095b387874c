/* Fields of JSON Lines, through jansson. It allocates while it reads a line, so the caller sets
 * aside that much memory and leaves it untouched. */
#ifndef SM_IO_FORMAT_JSON_LINES_H
#define SM_IO_FORMAT_JSON_LINES_H

#include "io/format/source.h"

enum {
    SM_JSON_BYTES_PER_BUFFERED = 3, /* that callers set aside, for each of their source's */
    SM_DEEPEST_JSON = 100
};

typedef struct sm_json_field {
    const char *name;
    const char *option; /* that names it, if a line must have it; NULL if it may be absent */
    /* Strings as decoded, numbers and booleans as written, and null as the empty string. NULL if
     * the field is absent. It overwrites the line, and is not terminated. */
    const char *value;
    size_t length;
} sm_json_field;

typedef struct sm_json_line {
    char *text;
    size_t length;
    const char *file;
    uint64_t number;
    size_t cost; /* at least what jansson allocates for it */
} sm_json_line;

/* Consumes the next line that is not blank; its `text` is NULL at the end. Refuses a line that is
 * nested too deeply, or that would cost more than `allowance`. */
sm_status sm_next_json_line(sm_source *source, size_t allowance, sm_json_line *line);

/* Reads one or two fields of the object on a line, from any thread. */
sm_status sm_read_json_fields(const sm_json_line *line, sm_json_field *fields, size_t count,
                              sm_error *error);

/* Before and after the lines: gives the system both the memory that was set aside, which an
 * earlier phase may have touched, and what jansson has freed. */
void sm_release_json_memory(void *set_aside, size_t bytes);

/* The most that a byte adds to a line's cost. */
size_t sm_most_json_cost(char byte);

#endif
