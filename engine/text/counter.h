/* Counts the terms of documents, in order and on one thread. Terms are numbered by a dictionary.
 * When that is full an epoch ends: its terms go to the sorter, and numbering begins again, even in
 * the middle of a document. The memory is a phase's, and the caller starts the writer and the
 * sorter. A failure to spill stays in the job's error. */
#ifndef SM_ENGINE_TEXT_COUNTER_H
#define SM_ENGINE_TEXT_COUNTER_H

#include "engine/text/dictionary.h"

enum {
    SM_LONGEST_NGRAM = 32,
    SM_COUNT_BITS = 32 - SM_TERM_BITS
};

/* The counts are a stream of uint32 words, with a part for each document in each epoch. A part's
 * first word is twice the number of its entries, plus 1 if the epoch ends and the document goes on.
 * An entry is a term's number above SM_COUNT_BITS of its count; a large count takes several. */
typedef struct sm_counts {
    sm_array words;
    uint64_t word_count;
    uint64_t documents;
    uint64_t longest;       /* the most entries of one document */
    uint32_t largest_epoch; /* above every term's number */
} sm_counts;

typedef enum sm_mention_kind {
    SM_SHARED,  /* `value` is a document that holds the term, and that several epochs share */
    SM_COUNTED, /* `value` documents of an epoch hold the term */
    SM_SPELLED  /* the next letters of a long term, after SM_COUNTED */
} sm_mention_kind;

/* What the sorter gets. */
typedef struct sm_mention {
    sm_key key; /* swapped */
    union {
        struct {
            uint64_t name; /* the epoch, above SM_TERM_BITS of the term's number in it */
            uint32_t value;
        };
        struct {
            char letters[15];
            uint8_t kind;
        };
    };
} sm_mention;

#define SM_MENTION_SHAPE ((sm_sorter_shape){sizeof(sm_mention), 2})

typedef struct sm_counter {
    struct sb_stemmer *stemmer; /* this and the next are the caller's to set, and optional */
    unsigned ngrams;
    sm_writer writer;
    sm_sorter *sorter;
    sm_counts counts;

    sm_dictionary dictionary;
    uint32_t stop_end; /* the stop words are the terms before this one, in every epoch */
    uint64_t epoch;
    uint32_t *present; /* the terms of the current document */
    uint32_t present_count;
    uint64_t entries; /* written for it so far */
    bool shared;      /* it began in an earlier epoch */

    char gram[4 * SM_LONGEST_NGRAM + SM_LONGEST_WORD + SM_FOLDED_SLACK]; /* of words and spaces */
    size_t gram_bytes;
    unsigned gram_characters;
    bool gram_counted;
} sm_counter;

void sm_take_counter(sm_plan *plan, unsigned thread, sm_counter *counter, uint64_t stop_words,
                     uint64_t stop_bytes);
void sm_counter_start(sm_counter *counter);

/* Before the first document. The word is folded. */
void sm_add_stop_word(sm_counter *counter, const char *word, size_t length);

/* Adds words to the current document of the counter that is its context. */
sm_word_user sm_count;
void sm_end_document(sm_counter *counter);

/* Completes `counts` and the sorter's input. */
sm_status sm_counter_finish(sm_counter *counter);

#endif
