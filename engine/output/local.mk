libcore_la_SOURCES += engine/output/arrays.c engine/output/arrays.h
libcore_la_SOURCES += engine/output/output.h
