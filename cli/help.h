/* The text of --help, made from the commands' tables. */
#ifndef SM_CLI_HELP_H
#define SM_CLI_HELP_H

#include "cli/options.h"

/* Help wins over whatever else was typed, right or wrong. */
bool asks_for_help(int count, char *const *words);

/* The list ends with NULL. */
void print_program_help(const command *const *commands);

/* Shows what the options' variables hold as their defaults. */
void print_command_help(const command *command);

#endif
