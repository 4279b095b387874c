bin_PROGRAMS = starmeans
starmeans_LDADD = libcore.la $(MPI_LIBS)
# The library never starts MPI, so only the program links it.
starmeans_SOURCES = cli/main.c balance/mpi.c balance/mpi.h
starmeans_SOURCES += cli/budget.c cli/budget.h
starmeans_SOURCES += cli/dry_run.c cli/dry_run.h
starmeans_SOURCES += cli/graph.c cli/graph.h
starmeans_SOURCES += cli/help.c cli/help.h
starmeans_SOURCES += cli/input.c cli/input.h
starmeans_SOURCES += cli/launch.c cli/launch.h
starmeans_SOURCES += cli/machine.c cli/machine.h
starmeans_SOURCES += cli/model.c cli/model.h
starmeans_SOURCES += cli/options.c cli/options.h
starmeans_SOURCES += cli/outcome.c cli/outcome.h
starmeans_SOURCES += cli/overview.c cli/overview.h
starmeans_SOURCES += cli/progress.c cli/progress.h
starmeans_SOURCES += cli/session.c cli/session.h
starmeans_SOURCES += cli/settings.c cli/settings.h
starmeans_SOURCES += cli/summary.c cli/summary.h
starmeans_SOURCES += cli/terminal.c cli/terminal.h

starmeans_SOURCES += cli/assign.c
starmeans_SOURCES += cli/convert.c
starmeans_SOURCES += cli/generate.c
starmeans_SOURCES += cli/kmeans.c
starmeans_SOURCES += cli/pairs.c
starmeans_SOURCES += cli/star.c

dist_man_MANS = doc/starmeans.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/starmeans.bash
starmeans_SOURCES += cli/score.c
