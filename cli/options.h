/* Commands and their options. An option is described once, in a table beside the variable that it
 * sets. Parsing, --help and the summary all come from those tables, and the man page and the
 * shell's completion come from --help. */
#ifndef SM_CLI_OPTIONS_H
#define SM_CLI_OPTIONS_H

#include "cli/terminal.h"

typedef struct option_spec {
    const char *name;
    const char *argument; /* its name in the help, or the choices as "a|b|c" */
    const char *help;
    const char *otherwise; /* the default in words, where the variable does not hold it */
    char letter;
    bool required;
    bool local; /* the ranks of a job may differ in it */

    /* One of these receives the value, and holds the default until then. */
    bool *flag;
    const char **text;
    unsigned *choice; /* the first choice is `least`, and the others follow */
    uint32_t *count;
    uint64_t *large_count;
    uint64_t *size; /* with K, M, G or T */
    double *number;
    double least;
    double most; /* 0: whatever the variable holds */

    const char *given; /* as typed; NULL until then */
} option_spec;

typedef struct option_group {
    const char *title;    /* NULL: the group before it goes on */
    option_spec *options; /* the last has no name */
} option_group;

typedef struct call call;

enum {
    MOST_GROUPS = 8
};

typedef struct command {
    const char *name;
    const char *purpose;
    const char *operands; /* "INPUT..." stands for one or more, "DIR" for one, NULL for none */
    const char *example;  /* what follows "starmeans NAME" */
    bool parallel;        /* under a launcher its processes share one job */
    const option_group *groups[MOST_GROUPS];
    void (*set_defaults)(void); /* optional */
    sm_status (*run)(const call *call, sm_error *error);
} command;

struct call {
    const command *command;
    const char *const *operands;
    size_t operand_count;
    const struct launch *launch;
};

/* Sets the options' variables and the operands. `words` begins with the command's name. */
sm_status parse_call(call *call, int count, char **words, sm_error *error);

/* Visits all of a command's options: for (size_t i = 0; (option = nth_option(command, i)); i++). */
option_spec *nth_option(const command *command, size_t index);

/* NULL if the command has none of this name. */
option_spec *find_option(const command *command, const char *name);

/* Checks one value as typed, and stores it. */
sm_status set_option(option_spec *option, const char *text, sm_error *error);

/* Whether its operands are another command's words, which follow "--". */
bool takes_a_job(const command *command);

/* Whether the user typed the option of this name. */
bool was_given(const call *call, const char *name);

/* Reads all of `text` as a finite decimal number, or as a whole one. */
bool read_number(const char *text, double *number);
bool read_count(const char *text, uint64_t *count);

/* Finds a word among choices such as "a|b|c", counting from 0. */
bool find_choice(const char *choices, const char *word, unsigned *index);

/* The reverse. */
phrase nth_choice(const char *choices, unsigned index);

/* What an option with choices holds. */
phrase chosen_word(const option_spec *option);

#endif
