/* Centers as users give and get them, in the input's units. All of it runs on thread 0 of the phase
 * that holds the model. */
#ifndef SM_ENGINE_KMEANS_UNITS_H
#define SM_ENGINE_KMEANS_UNITS_H

#include "engine/kmeans/model.h"

/* Reads all rows of `data`, as dense vectors. */
sm_status sm_read_vectors(sm_job *job, sm_scan *scan, const sm_data *data, double *vectors);

/* From now on, points are standardized by the model's means and deviations. */
void sm_standardize(sm_model *model);

/* Turns the model's centers from the input's units into points. `name` says whose they are. */
sm_status sm_adopt_centers(sm_model *model, const char *name);

/* Writes centers.npy and any scaling.npy. The centers become those that a reader of them gets. */
sm_status sm_write_centers(sm_job *job, sm_model *model);

#endif
