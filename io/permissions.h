/* What replaces a file or folder is open to the same people, so a private result stays private and
 * a team's stays the team's. A file system that keeps no permissions is no failure. */
#ifndef SM_IO_PERMISSIONS_H
#define SM_IO_PERMISSIONS_H

#include "io/error.h"

/* Gives `heir` the owner, group, mode and access lists of `earlier`, if that exists. */
void sm_inherit_permissions(const char *earlier, const char *heir);

/* The same for each entry below the folder `heir`, from its namesake below `earlier`. A new
 * file takes after the summary there, and a new folder after `earlier` itself. */
sm_status sm_inherit_permissions_below(const char *earlier, const char *heir, sm_error *error);

#endif
