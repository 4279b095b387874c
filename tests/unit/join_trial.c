#include "tests/unit/join_trial.h"

#include "tests/unit/support.h"

#include <stdlib.h>
#include <string.h>

size_t join_floor(const trial *join)
{
    rig rig;
    rig_open(&rig, SMALL_WORKSPACE, (sm_settings){0});
    size_t floor = rig.job->floor_used + sm_join_floor(rig.job, join->data, join->metric);
    rig_close(&rig);
    return floor;
}

typedef struct breaker {
    const sm_search_position *position;
    uint64_t end;
} breaker;

static sm_status break_off(void *state)
{
    const breaker *own = state;
    return own->position->done == own->end ? SM_CANCELLED : SM_OK;
}

/* The ranks differ in memory, threads and kernel. */
static void join_share(const sm_group *group, void *context)
{
    trial *join = context;
    unsigned rank = (unsigned)group->rank;
    rig rig;
    rig_open(&rig, sm_max(join->workspace, join_floor(join)) * (1 + rank % 3),
             (sm_settings){.group = group,
                           .threads = join->threads + rank % 2,
                           .checkpoints.at_every_chance = true,
                           .kernel = rank ? some_kernel(rank) : join->kernel});
    sm_edges edges = {.shares.position = join->position};
    breaker stop = {&edges.shares.position, join->stop};
    edges.shares.after_each = join->stop ? break_off : NULL;
    edges.shares.state = &stop;
    assert_ok(&rig, sm_result_file(rig.job, "edges", &edges.file));
    assert_ok(&rig, sm_result_file(rig.job, "candidates", &edges.candidate_file));
    for (int other = 0; join->before && rank == 0 && other < join->before->ranks; other++) {
        graph saved = join->before->candidates[other];
        edges.candidate_file->backend->write(edges.candidate_file,
                                             edges.candidates * sizeof(sm_candidate), saved.edges,
                                             saved.count);
        edges.candidates += saved.count / sizeof(sm_candidate);
        free(saved.edges);
    }
    sm_status status = sm_join(rig.job, join->data, join->metric, join->threshold, &edges);
    ck_assert_msg(status == (join->stop ? SM_CANCELLED : SM_OK), "%s", rig.error.message);
    if (rank == 0)
        join->reached = edges.shares.position;
    size_t bytes = 0;
    const void *found = rig_result(&rig, "edges", &bytes);
    ck_assert_uint_eq(bytes, edges.count * sizeof(sm_edge));
    join->shares[rank] = (graph){memcpy(malloc(bytes + 1), found, bytes), edges.count};
    found = rig_result(&rig, "candidates", &bytes);
    if (join->stop)
        join->candidates[rank] = (graph){memcpy(malloc(bytes + 1), found, bytes), bytes};
    rig_close(&rig);
}

static int compare_edges(const void *left, const void *right)
{
    const sm_edge *x = left;
    const sm_edge *y = right;
    return x->a != y->a ? (x->a > y->a) - (x->a < y->a) : (x->b > y->b) - (x->b < y->b);
}

graph run_join(trial *join)
{
    int ranks = join->ranks ? join->ranks : 1;
    run_on_ranks(ranks, join_share, join);
    graph all = {malloc(1), 0};
    for (const graph *share = join->shares; share < join->shares + ranks; share++) {
        all.edges = realloc(all.edges, (all.count + share->count + 1) * sizeof(sm_edge));
        memcpy(all.edges + all.count, share->edges, share->count * sizeof(sm_edge));
        all.count += share->count;
        free(share->edges);
    }
    qsort(all.edges, all.count, sizeof(sm_edge), compare_edges);
    return all;
}

void assert_finds(trial *join, graph expected)
{
    graph found = run_join(join);
    ck_assert_uint_eq(found.count, expected.count);
    ck_assert(memcmp(found.edges, expected.edges, found.count * sizeof(sm_edge)) == 0);
    free(found.edges);
}

/* Breaks a search off, and goes on with more memory and other threads and ranks. */
static void assert_resumes(trial join, graph expected, uint64_t *seed)
{
    join.stop = 1 + random_below(seed, 7);
    graph first = run_join(&join);
    ck_assert_uint_lt(join.reached.done, join.reached.count);
    const trial before = join;
    join.before = &before;
    join.position = join.reached;
    join.stop = 0;
    join.workspace = LARGE_WORKSPACE;
    join.threads = 1 + (unsigned)random_below(seed, 3);
    join.ranks = 1 + (int)random_below(seed, 3);
    graph rest = {malloc((expected.count + 1) * sizeof(sm_edge)), 0};
    size_t found = 0;
    for (const sm_edge *edge = expected.edges; edge < expected.edges + expected.count; edge++)
        if (found < first.count && compare_edges(edge, &first.edges[found]) == 0)
            found++;
        else
            rest.edges[rest.count++] = *edge;
    ck_assert_uint_eq(found, first.count);
    assert_finds(&join, rest);
    free(first.edges);
    free(rest.edges);
}

void assert_always_finds(trial join, graph expected, uint64_t *seed)
{
    const size_t workspaces[] = {0, SMALL_WORKSPACE << random_below(seed, 3), LARGE_WORKSPACE,
                                 SMALL_WORKSPACE << random_below(seed, 6)};
    for (int index = 0; index < 4; index++) {
        join.workspace = workspaces[index];
        join.threads = 1 + (unsigned)random_below(seed, 4);
        join.kernel = some_kernel(random_below(seed, 4));
        join.ranks = index < 3 ? 1 : 2 + (int)random_below(seed, 4);
        assert_finds(&join, expected);
    }
    join.workspace = workspaces[random_below(seed, 4)];
    join.ranks = 1 + (int)random_below(seed, 2);
    assert_resumes(join, expected, seed);
}
