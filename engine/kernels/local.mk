libcore_la_SOURCES += engine/kernels/kernel.h
