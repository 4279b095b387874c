ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) $(IMPORT_CFLAGS) $(LIBURING_CFLAGS) $(MPI_CFLAGS)
# Results must not depend on whether the compiler fuses a multiply and an add.
AM_CFLAGS = -std=c11 -Wall -Wextra -pthread -ffp-contract=off -fno-math-errno -fvisibility=hidden

# The program and the tests link the objects themselves, so they run from any prefix.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(IMPORT_LIBS) $(LIBURING_LIBS) -lm

lib_LTLIBRARIES = libstarmeans.la
libstarmeans_la_SOURCES =
libstarmeans_la_LIBADD = libcore.la
libstarmeans_la_LDFLAGS = -version-info 0:0:0

pkginclude_HEADERS = engine/starmeans.h
nobase_pkginclude_HEADERS = io/backend.h io/posix.h io/rows.h balance/group.h
pkgconfig_DATA = starmeans.pc

check_PROGRAMS =
TESTS =
EXTRA_DIST =

include io/local.mk
include io/format/local.mk
include balance/local.mk
include engine/local.mk
include engine/import/local.mk
include engine/text/local.mk
include engine/kernels/local.mk
include engine/kmeans/local.mk
include engine/star/local.mk
include engine/output/local.mk
include cli/local.mk
include tests/local.mk
