/* What a fuzz case goes through. An action takes the options of the command that it is named after,
 * and runs that command's readers in this process. Whatever they accept must be sound. */
#ifndef SM_TESTS_FUZZ_ACTIONS_H
#define SM_TESTS_FUZZ_ACTIONS_H

#include "cli/options.h"

/* The case. The harness owns it, and also shows it as a file. */
extern struct fuzz_case {
    unsigned char *bytes; /* with no byte to spare, so that a sanitizer sees any overrun */
    size_t size;
} fuzz_case;

/* The options of the actions that run a job, besides those of the input. */
extern const option_group job_options;
void reset_job_options(void);

sm_status fuzz_convert(const call *call, sm_error *error);
sm_status fuzz_assign(const call *call, sm_error *error);
sm_status fuzz_score(const call *call, sm_error *error);

/* The case is the checkpoint from which these resume. */
sm_status fuzz_kmeans(const call *call, sm_error *error);
sm_status fuzz_star(const call *call, sm_error *error);

/* These read a result folder as the program does. */
sm_status fuzz_report(const call *call, sm_error *error);
sm_status fuzz_tune(const call *call, sm_error *error);

/* The case is numbers, which must come out as the C library reads them. */
sm_status fuzz_numbers(const call *call, sm_error *error);

/* The case is the words of a command line, each ended by a zero. */
sm_status fuzz_words(const call *scene, sm_error *error);

/* Like parse_call, in a process that has parsed other calls before. */
sm_status parse_afresh(call *call, int count, char **words, sm_error *error);

/* Splits `text` in place at each zero. The list ends with NULL. */
enum {
    MOST_WORDS = 32
};
int split_words(char *text, size_t size, char *words[MOST_WORDS + 1]);

#endif
