libcore_la_SOURCES += io/format/npy_header.c io/format/npy_header.h
