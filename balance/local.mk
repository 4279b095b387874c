libcore_la_SOURCES += balance/claims.c balance/claims.h
libcore_la_SOURCES += balance/group.c balance/group.h
libcore_la_SOURCES += balance/partition.c balance/partition.h
libcore_la_SOURCES += balance/pool.c balance/pool.h
libcore_la_SOURCES += balance/sanitizers.h
