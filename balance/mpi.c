#include "config.h"

#include "balance/mpi.h"

#include <stdlib.h>

/* MPI_Init outside a launcher would cost a third of a second and 10 MB. */
static bool is_launched(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") || getenv("PMI_RANK");
}

static sm_world lone_world(void)
{
    return (sm_world){.group = sm_solo_group, .host_ranks = 1};
}

#ifdef HAVE_MPI

#include <mpi.h>
#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DATA_TAG,
    FAILURE_TAG
};

enum {
    /* MPI allocates a buffer as large as a reduction, outside the workspace. */
    REDUCTION_PIECE = 32 * 1024,
    MESSAGE_PIECE = 1 << 30, /* counts are int */
    /* It also keeps broadcasts that a rank has not yet asked for, so a root must not run ahead. */
    LONGEST_LEAD = 512 * 1024,
    MESSAGE_OVERHEAD = 2048
};

static int piece_of(size_t left, int most)
{
    return left < (size_t)most ? (int)left : most;
}

static bool failure_arrived(MPI_Status *status)
{
    int arrived = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, FAILURE_TAG, MPI_COMM_WORLD, &arrived, status);
    return arrived;
}

/* MPI's own wait spins, on a CPU that others may need. Naps add a thirtieth to a wait at most. */
static void wait_for(const sm_group *group, int count, MPI_Request *requests, MPI_Status *statuses)
{
    const sm_world *world = group->context;
    double spin_seconds = world->crowded ? 20e-6 : 2e-3;
    double start = MPI_Wtime();
    for (int done = 0;;) {
        MPI_Testall(count, requests, &done, statuses);
        if (done)
            return;
        double waited = MPI_Wtime() - start;
        double nap = waited < 0.03 ? waited / 30 : 1e-3;
        if (waited > 0.03 && world->doomed && failure_arrived(MPI_STATUS_IGNORE))
            world->doomed();
        if (waited > spin_seconds)
            nanosleep(&(struct timespec){.tv_nsec = (long)(nap * 1e9)}, NULL);
    }
}

static void meet(const sm_group *group)
{
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    wait_for(group, 1, &request, MPI_STATUSES_IGNORE);
}

static void reduce(const sm_group *group, int64_t *values, size_t count, sm_reduction reduction)
{
    MPI_Op operation = reduction == SM_SUM ? MPI_SUM : reduction == SM_MIN ? MPI_MIN : MPI_MAX;
    for (size_t done = 0; done < count; done += REDUCTION_PIECE) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Iallreduce(MPI_IN_PLACE, values + done, piece_of(count - done, REDUCTION_PIECE),
                       MPI_INT64_T, operation, MPI_COMM_WORLD, &request);
        wait_for(group, 1, &request, MPI_STATUSES_IGNORE);
    }
}

static void broadcast(const sm_group *group, void *data, size_t bytes, int root)
{
    sm_world *world = group->context;
    for (size_t done = 0; done < bytes; done += MESSAGE_PIECE) {
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Ibcast((char *)data + done, piece_of(bytes - done, MESSAGE_PIECE), MPI_BYTE, root,
                   MPI_COMM_WORLD, &request);
        wait_for(group, 1, &request, MPI_STATUSES_IGNORE);
    }
    world->lead += bytes + MESSAGE_OVERHEAD;
    if (world->lead > LONGEST_LEAD) {
        meet(group);
        world->lead = 0;
    }
}

/* A message ends with its first piece that is not full. Sends are synchronous, so that none piles
 * up in the receiver's memory. */
static size_t exchange(const sm_group *group, const void *out, size_t out_bytes, int to, void *in,
                       size_t in_capacity, int from)
{
    size_t sent = 0;
    size_t received = 0;
    while (to != SM_NO_RANK || from != SM_NO_RANK) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        int out_piece = piece_of(out_bytes - sent, MESSAGE_PIECE);
        int in_piece = piece_of(in_capacity - received, MESSAGE_PIECE);
        if (from != SM_NO_RANK)
            MPI_Irecv(in_piece ? (char *)in + received : NULL, in_piece, MPI_BYTE, from, DATA_TAG,
                      MPI_COMM_WORLD, &requests[0]);
        if (to != SM_NO_RANK)
            MPI_Issend(out_piece ? (const char *)out + sent : NULL, out_piece, MPI_BYTE, to,
                       DATA_TAG, MPI_COMM_WORLD, &requests[1]);
        wait_for(group, 2, requests, statuses);
        MPI_Get_count(&statuses[0], MPI_BYTE, &in_piece);
        sent += (size_t)out_piece;
        received += (size_t)in_piece;
        to = out_piece < MESSAGE_PIECE ? SM_NO_RANK : to;
        from = in_piece < MESSAGE_PIECE ? SM_NO_RANK : from;
    }
    return received;
}

/* On one host, looking for networks would cost most of MPI's start-up time. */
static void prefer_shared_memory(void)
{
    const char *all = getenv("OMPI_COMM_WORLD_SIZE");
    const char *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (all && here && strcmp(all, here) == 0)
        setenv("OMPI_MCA_pml", "ob1", false);
}

static void survey_host(sm_world *world)
{
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &world->host_ranks);
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    sched_getaffinity(0, sizeof cpus, &cpus);
    MPI_Allreduce(MPI_IN_PLACE, &cpus, sizeof cpus, MPI_BYTE, MPI_BOR, host);
    MPI_Comm_free(&host);
    world->host_cpus = (unsigned)CPU_COUNT(&cpus);
    world->crowded = (unsigned)world->host_ranks > world->host_cpus;
}

bool sm_world_start(sm_world *world)
{
    *world = lone_world();
    if (!is_launched())
        return true;
    prefer_shared_memory();
    setenv("OMPI_MCA_orte_execute_quiet", "1", false); /* a banner would bury the error's line */
    int provided = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    world->launched = true;
    world->group = (sm_group){
        .reduce = reduce, .broadcast = broadcast, .exchange = exchange, .context = world};
    MPI_Comm_rank(MPI_COMM_WORLD, &world->group.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->group.size);
    survey_host(world);
    return true;
}

void sm_world_stop(const sm_world *world)
{
    if (!world->launched)
        return;
    meet(&world->group);
    MPI_Finalize();
}

/* Whether a rank below `limit` reports a failure within that time. */
static bool hears_of_failure(int limit, double seconds)
{
    for (double start = MPI_Wtime(); MPI_Wtime() - start < seconds; usleep(1000)) {
        MPI_Status status;
        if (!failure_arrived(&status))
            continue;
        if (status.MPI_SOURCE < limit)
            return true;
        MPI_Recv(NULL, 0, MPI_BYTE, status.MPI_SOURCE, FAILURE_TAG, MPI_COMM_WORLD, &status);
    }
    return false;
}

static void report_failure(const sm_group *group)
{
    for (int rank = 0; rank < group->size; rank++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == group->rank)
            continue;
        MPI_Isend(NULL, 0, MPI_BYTE, rank, FAILURE_TAG, MPI_COMM_WORLD, &request);
        MPI_Request_free(&request);
    }
}

/* The earliest speaks, or the lowest of those that fail at once. */
bool sm_world_fails_first(const sm_world *world)
{
    if (world->group.size == 1)
        return true;
    if (!hears_of_failure(world->group.size, 0.02)) {
        report_failure(&world->group);
        if (!hears_of_failure(world->group.rank, 0.2))
            return true;
    }
    sleep(5);
    return false;
}

void sm_world_abort(const sm_world *world, int status)
{
    if (world->launched)
        MPI_Abort(MPI_COMM_WORLD, status);
}

#else

bool sm_world_start(sm_world *world)
{
    *world = lone_world();
    return !is_launched();
}

void sm_world_stop(const sm_world *world)
{
    (void)world;
}

bool sm_world_fails_first(const sm_world *world)
{
    (void)world;
    return true;
}

void sm_world_abort(const sm_world *world, int status)
{
    (void)world, (void)status;
}

#endif
