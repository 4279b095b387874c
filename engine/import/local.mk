libcore_la_SOURCES += engine/import/import.h
libcore_la_SOURCES += engine/import/builders.c engine/import/builders.h
libcore_la_SOURCES += engine/import/importer.h
