libcore_la_SOURCES += engine/kernels/kernel.c engine/kernels/kernel.h
libcore_la_SOURCES += engine/kernels/board.h
libcore_la_SOURCES += engine/kernels/exact.h
libcore_la_SOURCES += engine/kernels/filter.h
libcore_la_SOURCES += engine/kernels/framing.h
libcore_la_SOURCES += engine/kernels/gower.h
libcore_la_SOURCES += engine/kernels/levels.h
libcore_la_SOURCES += engine/kernels/limbs.h
libcore_la_SOURCES += engine/kernels/packing.h
libcore_la_SOURCES += engine/kernels/panels.h
libcore_la_SOURCES += engine/kernels/rounding.h
libcore_la_SOURCES += engine/kernels/sparse.h
libcore_la_SOURCES += engine/kernels/sparse_types.h
libcore_la_SOURCES += engine/kernels/sweep.h
libcore_la_SOURCES += engine/kernels/table.h
libcore_la_SOURCES += engine/kernels/vector.h
libcore_la_SOURCES += engine/kernels/portable.c
if X86_64
libcore_la_SOURCES += engine/kernels/avx2.c engine/kernels/avx512.c
endif
if AARCH64
libcore_la_SOURCES += engine/kernels/neon.c
endif
