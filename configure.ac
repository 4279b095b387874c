AC_PREREQ([2.69])
AC_INIT([starmeans], [0.1.0])
AC_CONFIG_SRCDIR([engine/starmeans.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability tar-ustar])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_CANONICAL_HOST
LT_INIT([pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

PKG_CHECK_MODULES([IMPORT], [libisal jansson libutf8proc libxxhash])
SM_REQUIRE_LIBRARY([csv], [csv.h], [csv_init])
SM_REQUIRE_LIBRARY([stemmer], [libstemmer.h], [sb_stemmer_new])
SM_OPTIONAL_PACKAGE([liburing], [LIBURING], [liburing], [the io_uring backend])
SM_OPTIONAL_PACKAGE([mpi], [MPI], [ompi-c], [runs under mpirun])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

# The system's Python comes first, since its packages are the ones that bootstrap installs.
AC_ARG_VAR([PYTHON], [a Python with pytest and the scientific packages, for the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin$PATH_SEPARATOR$PATH])

AC_CONFIG_FILES([Makefile starmeans.pc])
AC_OUTPUT
