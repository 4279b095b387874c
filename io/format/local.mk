libcore_la_SOURCES += io/format/npy_header.c io/format/npy_header.h
libcore_la_SOURCES += io/format/number.c io/format/number.h
libcore_la_SOURCES += io/format/csv_writer.c io/format/csv_writer.h
libcore_la_SOURCES += io/format/csv.h io/format/csv_record.h
