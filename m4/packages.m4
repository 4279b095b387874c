# SM_REQUIRE_LIBRARY(name, header, function): for libraries that ship no pkg-config file.
AC_DEFUN([SM_REQUIRE_LIBRARY], [
    AC_CHECK_HEADER([$2], [], [AC_MSG_ERROR([$2 is missing: install lib$1-dev])])
    AC_CHECK_LIB([$1], [$3], [IMPORT_LIBS="$IMPORT_LIBS -l$1"],
                 [AC_MSG_ERROR([lib$1 is missing: install lib$1-dev])])
])

# SM_OPTIONAL_PACKAGE(name, VARIABLE, module, purpose): used when found, unless --without-name.
AC_DEFUN([SM_OPTIONAL_PACKAGE], [
    AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [leave out $4])], [], [with_$1=check])
    AS_IF([test "$with_$1" != no], [
        PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [
            AS_IF([test "$with_$1" = yes], [AC_MSG_ERROR([$3 is missing])])
            AC_MSG_WARN([$3 is missing: leaving out $4])
            with_$1=no
        ])
    ])
    AS_IF([test "$with_$1" = yes], [AC_DEFINE([HAVE_$2], [1], [Build $4.])])
    AM_CONDITIONAL([HAVE_$2], [test "$with_$1" = yes])
])
