/* The options that many commands share, and the backend that they choose. */
#ifndef SM_CLI_SETTINGS_H
#define SM_CLI_SETTINGS_H

#include "cli/options.h"
#include "engine/starmeans.h"

enum {
    DEFAULT_READAHEAD = 1024 * 1024
};

#define IO_CHOICES "auto|read|mmap|uring|memory"

enum io_choice {
    IO_AUTO,
    IO_READ,
    IO_MMAP,
    IO_URING,
    IO_MEMORY
};

extern struct settings {
    const char *output;
    bool force;
    bool resume;

    uint64_t memory;  /* 0: the default */
    uint32_t threads; /* 0: the default */
    bool dry_run;
    bool json;
    bool quiet;

    unsigned io;
    bool direct;
    bool evict;
    uint64_t readahead;
    const char *tmp;

    unsigned fixed_partition;
    bool labels_csv;
} settings;

extern const option_group run_options;
extern const option_group io_options;
extern const option_group rank_options;

/* Entries for the table of a command that writes a file, or a folder of results. */
/* clang-format off */
#define OUTPUT_OPTIONS(argument, help)                                                             \
    {"output", argument, help, .letter = 'o', .required = true, .text = &settings.output,          \
     .local = true},                                                                               \
    {"force", NULL, "replace an earlier result", .flag = &settings.force, .local = true}

#define RESULT_OPTIONS                                                                             \
    OUTPUT_OPTIONS("DIR", "the folder for the result"),                                            \
    {"csv", NULL, "write labels.csv for a matrix too", .flag = &settings.labels_csv}

#define RESUME_OPTION                                                                              \
    {"resume", NULL, "continue from the checkpoint of an unfinished run", .flag = &settings.resume}
/* clang-format on */

/* Whether the output's name ends so, in either case. */
bool output_ends_with(const char *suffix);
sm_status check_output_ending(const char *usual, const char *other, sm_error *error);

sm_status choose_backend(const sm_backend **backend, sm_error *error);

/* The name that --io gives to the choice. */
const char *io_name(const sm_backend *backend);

/* SM_DIRECT and SM_EVICT, as asked for. */
unsigned file_flags(void);

#endif
