/* The options that describe the input, and its import. */
#ifndef SM_CLI_INPUT_H
#define SM_CLI_INPUT_H

#include "cli/session.h"

extern sm_import_options input;

extern const option_group input_options;

/* How words and counts become numbers. Where there is a model, it decides instead. */
extern const option_group feature_options;

/* Whether a path, or the list that it names, can be read only once. */
bool is_pipe(const char *path);

/* Imports the call's operands, and says what was found. Of a dry run's data only the shape may be
 * used, and not even that if session->shape_unknown. */
sm_status import_input(session *session, sm_imported *imported);

/* Imports a file of numbers that goes with the data, such as its weights. Call it before
 * import_input, so that a mistake in it is found before the long wait. `role` names it in the plan.
 * A dry run may not learn its shape. */
sm_status import_numbers(session *session, const char *role, const char *path,
                         sm_imported *imported);
sm_status import_weights(session *session, const char *path, sm_imported *imported);

/* Fails if publishing the output would destroy this input. */
sm_status check_not_replaced(const char *path, sm_error *error);
sm_status refuse_to_replace(const char *what, sm_error *error);

#endif
