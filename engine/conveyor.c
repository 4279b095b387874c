#include "engine/conveyor.h"

#include "engine/arithmetic.h"

#include <assert.h>

enum {
    BYTES_PER_THREAD = 1536 * 1024 /* of workspace; with less, loads are too small to hand over */
};

typedef struct conveyor {
    const sm_station *stations;
    unsigned station_count;
    unsigned trays;
    void *state;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t begun[SM_MOST_STATIONS]; /* loads that each station has taken up */
    unsigned passed[SM_MOST_TRAYS];   /* stations that a tray's load has been through; 0 if free */
    sm_load loads[SM_MOST_TRAYS];
    unsigned under_way;
    bool all_loaded;
    bool lent;
    bool failed;
} conveyor;

unsigned sm_conveyor_threads(const sm_job *job)
{
    return (unsigned)sm_clamp(sm_free_bytes(job) / BYTES_PER_THREAD, 1, SM_CONVEYOR_THREADS);
}

static bool is_ready(const conveyor *line, unsigned station)
{
    if (station == 0)
        return !line->all_loaded && !line->lent && line->passed[line->begun[0] % line->trays] == 0;
    return line->begun[station] < line->begun[station - 1] &&
           line->passed[line->begun[station] % line->trays] == station;
}

/* The first station that is this thread's and has a load waiting, or else the station count. */
static unsigned ready_station(const conveyor *line, unsigned thread)
{
    unsigned station = 0;
    while (station < line->station_count &&
           (line->stations[station].thread != thread || !is_ready(line, station)))
        station++;
    return station;
}

/* Called with the lock, which it gives up during the work. */
static void work_at(conveyor *line, unsigned station)
{
    unsigned tray = (unsigned)(line->begun[station]++ % line->trays);
    sm_load *load = &line->loads[tray];
    if (station == 0) {
        *load = (sm_load){.tray = tray};
        line->under_way++;
    }
    pthread_mutex_unlock(&line->lock);
    sm_status status = line->stations[station].work(line->state, load);
    pthread_mutex_lock(&line->lock);
    line->failed |= status != SM_OK;
    line->passed[tray] = (station + 1) % line->station_count;
    if (station == 0) {
        line->all_loaded = load->last;
        line->lent = load->borrows;
    } else if (line->passed[tray] == 0) {
        line->under_way--;
        line->lent &= !load->borrows;
    }
    pthread_cond_broadcast(&line->changed);
}

static sm_status serve(void *state, unsigned thread)
{
    conveyor *line = state;
    pthread_mutex_lock(&line->lock);
    while (!line->failed && (!line->all_loaded || line->under_way > 0)) {
        unsigned station = ready_station(line, thread);
        if (station == line->station_count)
            station = ready_station(line, SM_ANY_THREAD);
        if (station < line->station_count)
            work_at(line, station);
        else
            pthread_cond_wait(&line->changed, &line->lock);
    }
    pthread_mutex_unlock(&line->lock);
    return SM_OK;
}

sm_status sm_convey(sm_job *job, const sm_station *stations, unsigned count, void *state)
{
    assert(count >= 2 && count <= SM_MOST_STATIONS && sm_threads(job) <= SM_CONVEYOR_THREADS);
    assert(stations[0].thread != SM_ANY_THREAD);
    conveyor line = {
        .stations = stations,
        .station_count = count,
        .trays = sm_trays(sm_threads(job)),
        .state = state,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    sm_status status = sm_parallel(job, serve, &line);
    pthread_cond_destroy(&line.changed);
    pthread_mutex_destroy(&line.lock);
    return status;
}
