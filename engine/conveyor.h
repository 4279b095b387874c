/* Carries loads of work through a line of stations, on the threads of a phase. The caller owns the
 * loads, and the conveyor knows them by the number of their tray. */
#ifndef SM_ENGINE_CONVEYOR_H
#define SM_ENGINE_CONVEYOR_H

#include "engine/plan.h"

enum {
    SM_CONVEYOR_THREADS = 8, /* more would only wait for the stations that work in order */
    SM_MOST_TRAYS = 2 * SM_CONVEYOR_THREADS + 2,
    SM_MOST_STATIONS = 4
};

#define SM_ANY_THREAD (~0U)

/* The first station fills a tray, and sets the flags. */
typedef struct sm_load {
    unsigned tray;
    bool last;
    bool borrows; /* the first station must rest until this load has passed all the others */
} sm_load;

/* A station with a thread of its own gets the loads in order. Others get several at once. */
typedef struct sm_station {
    sm_status (*work)(void *state, sm_load *load);
    unsigned thread;
} sm_station;

/* The most threads that a phase should ask for. */
unsigned sm_conveyor_threads(const sm_job *job);

static inline unsigned sm_trays(unsigned threads)
{
    return threads == 1 ? 1 : 2 * threads + 2;
}

/* Ends when the last load has passed, or a station has failed. */
sm_status sm_convey(sm_job *job, const sm_station *stations, unsigned count, void *state);

#endif
