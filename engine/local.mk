libcore_la_SOURCES += engine/arithmetic.c engine/arithmetic.h
libcore_la_SOURCES += engine/job.c engine/job.h
libcore_la_SOURCES += engine/plan.c engine/plan.h
libcore_la_SOURCES += engine/scan.c engine/scan.h
libcore_la_SOURCES += engine/generate.c engine/generate.h
