libcore_la_SOURCES += io/backend.h
libcore_la_SOURCES += io/error.c io/error.h
libcore_la_SOURCES += io/memory.c
libcore_la_SOURCES += io/rows.c io/rows.h
libcore_la_SOURCES += io/sorter.h
libcore_la_SOURCES += io/stream.c io/stream.h
libcore_la_SOURCES += io/window.c io/window.h
