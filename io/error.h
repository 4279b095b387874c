/* Failures are values. All threads of a job share one sm_error, and the first failure stands. */
#ifndef SM_IO_ERROR_H
#define SM_IO_ERROR_H

#include "io/backend.h"

/* What messages call a file that has no name. */
#define SM_SCRATCH_NAME "scratch file"

/* Passes a failure up. Phases and jobs release what was opened, so callers rarely clean up. */
#define SM_TRY(call)                                                                               \
    do {                                                                                           \
        sm_status tried = (call);                                                                  \
        if (tried != SM_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

/* sm_fail(error, status, format, ...) records a failure and gives its status. */
#define sm_fail(error, status, ...) (sm_record_failure(error, status, __VA_ARGS__), (status))

/* "name: cannot <action>: <cause>", from a negative errno. */
#define sm_fail_io(error, name, action, code)                                                      \
    (sm_record_io_failure(error, name, action, code), SM_IO_FAILED)

__attribute__((format(printf, 3, 4))) void sm_record_failure(sm_error *error, sm_status status,
                                                             const char *format, ...);
void sm_record_io_failure(sm_error *error, const char *name, const char *action, int64_t code);

/* SM_OK until some thread has failed. */
static inline sm_status sm_failure(const sm_error *error)
{
    return __atomic_load_n(&error->status, __ATOMIC_RELAXED);
}

#endif
