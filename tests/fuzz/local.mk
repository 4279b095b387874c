# Only tests/fuzz/run builds this, with clang. libFuzzer brings the main function.
EXTRA_PROGRAMS = tests/fuzz/harness
tests_fuzz_harness_SOURCES = tests/fuzz/harness.c tests/fuzz/actions.h
tests_fuzz_harness_SOURCES += tests/fuzz/jobs.c tests/fuzz/readers.c
tests_fuzz_harness_DEPENDENCIES = $(filter-out cli/main.o,$(starmeans_OBJECTS)) libcore.la
tests_fuzz_harness_LDADD = $(tests_fuzz_harness_DEPENDENCIES)
tests_fuzz_harness_LDFLAGS = -fsanitize=fuzzer
EXTRA_DIST += tests/fuzz/run tests/fuzz/targets.py
