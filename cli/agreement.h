/* A launcher can give each rank its own command line, but they share one job. */
#ifndef SM_CLI_AGREEMENT_H
#define SM_CLI_AGREEMENT_H

#include "cli/options.h"

/* On all ranks together. Fails unless their calls differ in local options alone. */
sm_status check_ranks_agree(const call *call, sm_error *error);

#endif
