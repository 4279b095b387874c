libcore_la_SOURCES += engine/star/join_edges.c engine/star/join_edges.h
libcore_la_SOURCES += engine/star/join.c engine/star/join.h engine/star/join_parts.h
libcore_la_SOURCES += engine/star/join_similarity.c engine/star/join_similarity.h
libcore_la_SOURCES += engine/star/join_dense.c
libcore_la_SOURCES += engine/star/join_records.c
libcore_la_SOURCES += engine/star/join_sweep.c
libcore_la_SOURCES += engine/star/join_tile.c engine/star/join_tile.h
libcore_la_SOURCES += engine/star/join_verify.c
