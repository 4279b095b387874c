libcore_la_SOURCES += engine/import/import.h
libcore_la_SOURCES += engine/import/builders.c engine/import/builders.h
libcore_la_SOURCES += engine/import/importer.h
libcore_la_SOURCES += engine/import/binary.c
libcore_la_SOURCES += engine/import/collector.c engine/import/collector.h
libcore_la_SOURCES += engine/import/convert.c
libcore_la_SOURCES += engine/import/textual.c
libcore_la_SOURCES += engine/import/headings.c
libcore_la_SOURCES += engine/import/import.c
libcore_la_SOURCES += engine/import/inputs.c engine/import/inputs.h
libcore_la_SOURCES += engine/import/listing.c
libcore_la_SOURCES += engine/import/matrices.h
libcore_la_SOURCES += engine/import/model.c engine/import/model.h
libcore_la_SOURCES += engine/import/sparse_npz.c
libcore_la_SOURCES += engine/import/ranks.c engine/import/ranks.h
libcore_la_SOURCES += engine/import/shard.c
libcore_la_SOURCES += engine/import/store.c engine/import/store.h
libcore_la_SOURCES += engine/import/tidy.c
libcore_la_SOURCES += engine/import/transpose.c
libcore_la_SOURCES += engine/import/walk.c
libcore_la_SOURCES += engine/import/weighting.c engine/import/weighting.h
libcore_la_SOURCES += engine/import/table.c
libcore_la_SOURCES += engine/import/table_cells.c engine/import/table_cells.h
libcore_la_SOURCES += engine/import/table_chunks.c engine/import/table_chunks.h
libcore_la_SOURCES += engine/import/table_columns.c engine/import/table_columns.h
libcore_la_SOURCES += engine/import/table_reader.c engine/import/table_reader.h \
	engine/import/table_totals.c engine/import/table_totals.h \
	engine/import/census.c engine/import/census.h
