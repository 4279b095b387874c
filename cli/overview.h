/* A result's clusters for people, read back from its overview.csv. */
#ifndef SM_CLI_OVERVIEW_H
#define SM_CLI_OVERVIEW_H

#include "io/error.h"

/* Prints the range of sizes, and the largest clusters with their top terms or representative. */
sm_status print_overview(const char *folder, sm_error *error);

#endif
