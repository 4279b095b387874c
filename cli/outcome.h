/* What a finished job leaves and says: its summaries, and a short result for people. */
#ifndef SM_CLI_OUTCOME_H
#define SM_CLI_OUTCOME_H

#include "cli/session.h"

/* On the leader, once the job is closed and before its result is published. */
sm_status report_outcome(const session *session);

#endif
