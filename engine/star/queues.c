#include "engine/star/queues.h"

#include "engine/arithmetic.h"

enum {
    RIVALS = 16 /* the children of a tournament's node */
};

static void take_tree(sm_plan *plan, sm_tree *tree, uint64_t words, unsigned children, int fill)
{
    for (tree->top = 0;; tree->top++) {
        uint64_t *level = sm_take(plan, "cover", words, sizeof *level);
        if (level)
            memset(level, tree->top ? fill : 0, words * sizeof *level);
        tree->levels[tree->top] = level;
        tree->words[tree->top] = words;
        if (words == 1)
            return;
        words = (words + children - 1) / children;
    }
}

void sm_take_set(sm_plan *plan, sm_set *set, uint64_t count)
{
    take_tree(plan, &set->tree, count / 64 + 1, 64, 0);
}

bool sm_set_take(sm_set *set, uint32_t *number)
{
    sm_tree *tree = &set->tree;
    if (!tree->levels[tree->top][0])
        return false;
    uint32_t index = 0;
    for (unsigned level = tree->top + 1; level-- > 0;)
        index = index * 64 + (uint32_t)__builtin_ctzll(tree->levels[level][index]);
    *number = index;
    for (unsigned level = 0; level <= tree->top; level++) {
        index /= 64;
        uint64_t *word = &tree->levels[level][index];
        *word &= *word - 1;
        if (*word)
            break;
    }
    return true;
}

void sm_take_tournament(sm_plan *plan, sm_tournament *tournament, uint64_t count)
{
    take_tree(plan, &tournament->tree, sm_max(count, 2), RIVALS, 0xff);
    tournament->keys = tournament->tree.levels[0];
}

/* Corrects a node, and all below it that claim `key` or more. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the tree */
static void search(sm_tree *tree, unsigned level, uint64_t node, uint64_t key, sm_set *winners)
{
    const uint64_t *below = tree->levels[level - 1];
    uint64_t end = sm_min((node + 1) * RIVALS, tree->words[level - 1]);
    uint64_t greatest = 0;
    for (uint64_t child = node * RIVALS; child < end; child++) {
        if (level > 1 && below[child] >= key)
            search(tree, level - 1, child, key, winners);
        else if (winners && below[child] == key)
            sm_set_add(winners, (uint32_t)child);
        greatest = sm_max(greatest, below[child]);
    }
    tree->levels[level][node] = greatest;
}

uint64_t sm_greatest_key(sm_tournament *tournament)
{
    sm_tree *tree = &tournament->tree;
    const uint64_t *root = tree->levels[tree->top];
    for (;;) {
        uint64_t claimed = *root;
        search(tree, tree->top, 0, claimed, NULL);
        if (*root == claimed)
            return claimed;
    }
}

void sm_find_winners(sm_tournament *tournament, uint64_t key, sm_set *winners)
{
    search(&tournament->tree, tournament->tree.top, 0, key, winners);
}
