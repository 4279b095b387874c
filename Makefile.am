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

# The manual keeps its folders, so that its links hold.
dist_doc_DATA = README.md CHANGELOG.md LICENSE
nobase_doc_DATA = doc/architecture.md doc/choosing.md doc/commands.md doc/faults.md doc/formats.md
nobase_doc_DATA += doc/join.md doc/kmeans.md doc/library.md doc/memory.md doc/performance.md
nobase_doc_DATA += doc/ranks.md doc/results.md doc/star.md doc/start.md doc/tables.md doc/text.md
nobase_doc_DATA += doc/tuning.md doc/budget.svg
nobase_doc_DATA += doc/examples/embedded.c doc/examples/files.c doc/examples/names.txt

check_PROGRAMS =
EXTRA_DIST = bootstrap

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
include tests/fuzz/local.mk

# Folders that hold no build products are distributed whole.
EXTRA_DIST += doc tests/bench tests/cli tests/installed.sh
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

check-local: $(check_PROGRAMS) $(bin_PROGRAMS)
	@$(MAKE) $(AM_MAKEFLAGS) check-unit
	@$(MAKE) $(AM_MAKEFLAGS) check-cli

check-unit: $(check_PROGRAMS)
if HAVE_CHECK
	tests/suites
else
	@echo "the unit tests need Check: install it, and configure again" >&2; exit 1
endif

check-cli: $(bin_PROGRAMS)
	STARMEANS=$(abs_builddir)/starmeans $(PYTHON) -B -m pytest -q -p no:cacheprovider \
	    --basetemp=$(abs_builddir)/test-files \
	    $(PYTEST_FLAGS) $(srcdir)/tests/cli

installcheck-local:
	CC="$(CC)" $(SHELL) $(srcdir)/tests/installed.sh "$(bindir)" "$(pkgconfigdir)" "$(docdir)"

# The tests' files lie in the build folder, since the system's temporary one is often memory.
clean-local:
	rm -rf test-*

.PHONY: check-unit check-cli
