#include "io/merge.h"

enum {
    EFFICIENT_BUFFER_BYTES = 128 * 1024
};

/* A run's head in the tree. Two words decide nearly every match without a visit to the record. */
typedef struct sm_contender {
    uint64_t high;
    uint64_t low; /* the second key word, or where there is none, the run */
    uint64_t run;
} contender;

static size_t least_buffer(sm_sorter_shape shape)
{
    return sm_round_up(shape.record_bytes, SM_BLOCK_BYTES);
}

static size_t window_bytes(const sm_io_settings *settings, size_t buffer)
{
    return sm_round_up(sm_window_bytes(settings, buffer), sm_window_alignment(settings));
}

static size_t merge_bytes(const sm_io_settings *settings, size_t ways, size_t buffer)
{
    size_t way_bytes = sizeof(sm_reader) + sizeof(uint64_t *) + sizeof(contender);
    return ways * (window_bytes(settings, buffer) + way_bytes) + buffer;
}

size_t sm_merge_floor(const sm_io_settings *settings, sm_sorter_shape shape, size_t ways)
{
    return merge_bytes(settings, ways, least_buffer(shape));
}

void sm_merge_open(sm_merge *merge, sm_channel *channel, sm_sorter_shape shape, size_t ways,
                   void *memory, size_t bytes)
{
    const sm_io_settings *settings = &channel->settings;
    size_t buffer = least_buffer(shape);
    while (buffer < EFFICIENT_BUFFER_BYTES &&
           merge_bytes(settings, ways, buffer + SM_BLOCK_BYTES) <= bytes)
        buffer += SM_BLOCK_BYTES;
    size_t window = window_bytes(settings, buffer);
    unsigned char *windows = memory;
    *merge = (sm_merge){.shape = shape,
                        .ways = ways,
                        .output = windows + ways * window,
                        .output_records = buffer / shape.record_bytes};
    merge->readers = (sm_reader *)(merge->output + buffer);
    merge->losers = (contender *)(merge->readers + ways);
    merge->heads = (const uint64_t **)(merge->losers + ways);
    for (size_t run = 0; run < ways; run++)
        sm_window_init(&merge->readers[run].window, channel, buffer, windows + run * window);
}

void sm_merge_close(sm_merge *merge)
{
    while (merge->ways)
        sm_window_close(&merge->readers[--merge->ways].window);
}

static inline contender contender_of(const sm_merge *merge, uint64_t run)
{
    const uint64_t *head = merge->heads[run];
    if (!head)
        return (contender){UINT64_MAX, UINT64_MAX, run};
    return (contender){head[0], merge->shape.key_words > 1 ? head[1] : run, run};
}

/* The earlier run wins among equal keys, which keeps the merge stable. */
static bool wins_tie(const sm_merge *merge, uint64_t a, uint64_t b)
{
    const uint64_t *first = merge->heads[a];
    const uint64_t *second = merge->heads[b];
    if (!first || !second)
        return first != NULL;
    for (unsigned word = 2; word < merge->shape.key_words; word++)
        if (first[word] != second[word])
            return first[word] < second[word];
    return a < b;
}

static inline void swap_where(uint64_t mask, uint64_t *a, uint64_t *b)
{
    uint64_t difference = (*a ^ *b) & mask;
    *a ^= difference;
    *b ^= difference;
}

/* Leaves the loser at the node and gives the winner, without a branch: who wins is a coin toss. */
static inline contender play(const sm_merge *merge, contender *node, contender rising)
{
    contender held = *node;
    bool held_wins = ((unsigned __int128)held.high << 64 | held.low) <
                     ((unsigned __int128)rising.high << 64 | rising.low);
    if (__builtin_expect(((held.high ^ rising.high) | (held.low ^ rising.low)) == 0, 0))
        held_wins = wins_tie(merge, held.run, rising.run);
    uint64_t mask = -(uint64_t)held_wins;
    swap_where(mask, &held.high, &rising.high);
    swap_where(mask, &held.low, &rising.low);
    swap_where(mask, &held.run, &rising.run);
    *node = held;
    return rising;
}

/* Node n has the children 2n and 2n + 1, and the runs are the nodes from `ways` on. */
static contender play_subtree(sm_merge *merge, size_t node)
{
    if (node >= merge->ways)
        return contender_of(merge, node - merge->ways);
    merge->losers[node] = play_subtree(merge, 2 * node);
    return play(merge, &merge->losers[node], play_subtree(merge, 2 * node + 1));
}

static inline sm_status advance(sm_merge *merge, uint64_t run)
{
    const void *record = NULL;
    sm_status status = sm_reader_next(&merge->readers[run], &record);
    merge->heads[run] = record;
    return status;
}

sm_status sm_merge_start(sm_merge *merge, const sm_file *file, uint64_t first, uint64_t length,
                         uint64_t end)
{
    for (size_t run = 0; run < merge->ways; run++) {
        uint64_t run_end = sm_min(first + length, end);
        sm_reader_start(&merge->readers[run], (sm_array){file, 0}, merge->shape.record_bytes, first,
                        run_end);
        SM_TRY(advance(merge, run));
        first = run_end;
    }
    merge->losers[0] = play_subtree(merge, 1);
    return SM_OK;
}

__attribute__((always_inline)) static inline sm_status fill_output(size_t words, sm_merge *merge,
                                                                   size_t *count)
{
    contender winner = merge->losers[0];
    size_t bytes = words * sizeof(uint64_t);
    size_t filled = 0;
    for (; filled < merge->output_records && merge->heads[winner.run]; filled++) {
        uint64_t run = winner.run;
        memcpy(merge->output + filled * bytes, merge->heads[run], bytes);
        SM_TRY(advance(merge, run));
        winner = contender_of(merge, run);
        for (size_t node = (merge->ways + run) / 2; node > 0; node /= 2)
            winner = play(merge, &merge->losers[node], winner);
    }
    merge->losers[0] = winner;
    *count = filled;
    return SM_OK;
}

sm_status sm_merge_next(sm_merge *merge, size_t *count)
{
    return SM_BY_WIDTH(fill_output, merge->shape.record_bytes / sizeof(uint64_t), merge, count);
}
