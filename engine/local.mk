libcore_la_SOURCES += engine/arithmetic.c engine/arithmetic.h
libcore_la_SOURCES += engine/job.c engine/job.h
libcore_la_SOURCES += engine/plan.c engine/plan.h
libcore_la_SOURCES += engine/scan.c engine/scan.h
libcore_la_SOURCES += engine/generate.c engine/generate.h
libcore_la_SOURCES += engine/score.c engine/score.h
libcore_la_SOURCES += engine/score_truth.c engine/score_truth.h
libcore_la_SOURCES += engine/checkpoint.c engine/checkpoint.h
