/* Runs another program, with no shell between. */
#ifndef SM_CLI_CHILD_H
#define SM_CLI_CHILD_H

#include "cli/terminal.h"

typedef struct child {
    const char *const *words; /* the last is NULL, and the first is looked up in PATH */
    FILE *input;              /* these two are optional, and are files with descriptors */
    FILE *output;
    void (*waiting)(void); /* optional: called many times a second */

    int start_code;        /* 0, or the negative errno that kept it from starting */
    char complaint[512];   /* why it failed, in a line; empty if it did not */
    uint64_t device_bytes; /* that it and its own children read from storage */
} child;

/* The child's failure is none of this call's. A signal that stops this process ends the child. */
sm_status run_child(child *child, sm_error *error);

/* A file in memory, for a child's input or output. */
sm_status open_memory_file(FILE **file, sm_error *error);

#endif
