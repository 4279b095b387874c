/* The memory plan that --dry-run prints. */
#ifndef SM_CLI_DRY_RUN_H
#define SM_CLI_DRY_RUN_H

#include "cli/session.h"

/* An observer's `region`. Regions of one name add up within their phase. */
void record_region(void *context, const char *phase, const char *region, size_t bytes);

/* For people, or with --json as JSON. */
sm_status print_plan(const session *session);

#endif
