libcore_la_SOURCES += engine/star/join_edges.c engine/star/join_edges.h
