/* A sweep in words: its table, and the options that it recommends. The terminal and the page show
 * the same. */
#ifndef SM_CLI_TUNE_VERDICT_H
#define SM_CLI_TUNE_VERDICT_H

#include "cli/tune_sweep.h"

enum {
    FIGURES = 8
};

/* A line of the table: the axes that vary, then the figures or a problem. */
typedef struct sweep_line {
    size_t count;
    phrase cells[AXES + FIGURES];
    const char *problem; /* NULL if there are figures */
} sweep_line;

/* Without a standing, the headings. */
sweep_line tabulate(const sweep *sweep, const standing *standing);

typedef struct sentence {
    char text[REMARK_BYTES];
} sentence;

/* What to type for a setting: its budget, and all else that was swept or is not the default. */
sentence options_of(const sweep *sweep, const standing *standing);

typedef struct verdict {
    const standing *best;   /* NULL if nothing ran */
    const standing *frugal; /* the smallest budget within 5% of it */
    const standing *rival;  /* the fastest that ties with it, or NULL */
    size_t ties;
} verdict;

verdict judge(const sweep *sweep, enum cache_state cache);

/* Says whether the results agreed and the cache was as asked for, and then what to use. */
typedef void listener(void *context, const char *sentence);
void tell_checks(const sweep *sweep, bool online, listener *listen, void *context);
void tell_verdict(const sweep *sweep, enum cache_state cache, listener *listen, void *context);

#endif
