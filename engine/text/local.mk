libcore_la_SOURCES += engine/text/counter.c engine/text/counter.h
libcore_la_SOURCES += engine/text/dictionary.c engine/text/dictionary.h
libcore_la_SOURCES += engine/text/documents.c engine/text/documents.h
libcore_la_SOURCES += engine/text/tokenizer.c engine/text/tokenizer.h
libcore_la_SOURCES += engine/text/vectors.c engine/text/vectors.h
libcore_la_SOURCES += engine/text/vocabulary.c engine/text/vocabulary.h
libcore_la_SOURCES += engine/text/words.c engine/text/words.h
libcore_la_SOURCES += engine/text/text.c
