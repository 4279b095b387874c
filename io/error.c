#include "io/error.h"

#include "io/posix.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void sm_record_failure(sm_error *error, sm_status status, const char *format, ...)
{
    sm_status none = SM_OK;
    if (!__atomic_compare_exchange_n(&error->status, &none, status, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void sm_record_io_failure(sm_error *error, const char *name, const char *action, int64_t code)
{
    char text[128];
    const char *cause = strerror_r((int)-code, text, sizeof text);
    if (code == SM_DIRECT_REFUSED)
        cause = "its file system refuses direct I/O; leave out --direct";
    if (code == SM_FILE_CHANGED)
        cause = "it was changed during the run";
    sm_record_failure(error, SM_IO_FAILED, "%s: cannot %s: %s", name, action, cause);
}
