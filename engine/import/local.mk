libcore_la_SOURCES += engine/import/import.h
