if HAVE_CHECK
check_PROGRAMS += tests/suites
endif
tests_suites_CFLAGS = $(AM_CFLAGS) $(CHECK_CFLAGS)
tests_suites_LDADD = libcore.la $(CHECK_LIBS)
tests_suites_SOURCES = tests/unit/main.c tests/unit/support.c tests/unit/support.h
tests_suites_SOURCES += tests/unit/backends.c tests/unit/backends.h
tests_suites_SOURCES += tests/unit/ranks.c tests/unit/ranks.h
tests_suites_SOURCES += tests/unit/sorter.c
tests_suites_SOURCES += tests/unit/number.c
tests_suites_SOURCES += tests/unit/publish.c
tests_suites_SOURCES += tests/unit/blocks.c
tests_suites_SOURCES += tests/unit/plan.c
tests_suites_SOURCES += tests/unit/output.c
tests_suites_SOURCES += tests/unit/kernels.c
tests_suites_SOURCES += tests/unit/join.c
tests_suites_SOURCES += tests/unit/text.c
tests_suites_SOURCES += tests/unit/star.c tests/unit/star_reference.c tests/unit/star_reference.h
tests_suites_SOURCES += tests/unit/import.c
tests_suites_SOURCES += tests/unit/kmeans.c tests/unit/kmeans_run.c tests/unit/kmeans_run.h
tests_suites_SOURCES += tests/unit/naive_kmeans.c tests/unit/naive_kmeans.h
tests_suites_SOURCES += tests/unit/library.c
tests_suites_SOURCES += tests/unit/kmeans_cases.c
tests_suites_SOURCES += tests/unit/many_rows.c
tests_suites_SOURCES += tests/unit/partition.c
