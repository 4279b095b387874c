/* What star and pairs share: the options that define the similarity graph. */
#ifndef SM_CLI_GRAPH_H
#define SM_CLI_GRAPH_H

#include "cli/session.h"

#define EDGES_ARE_UNKNOWN "the edges, and the scratch space that they will take"

extern sm_star_options graph;

extern const option_group graph_options; /* goes on from the command's own */

/* Settles the metric, and tells the import about it. */
sm_status settle_metric(const call *call, sm_error *error);

/* Reads a threshold, so that one outside the metric's range is refused before the import. */
sm_status read_threshold(const char *text, double *threshold, sm_error *error);

json_t *graph_facts(double threshold, uint64_t edges);

/* Imports the input, and points out a default metric that may not suit it. */
sm_status import_graph_rows(session *session, sm_imported *rows);

#endif
