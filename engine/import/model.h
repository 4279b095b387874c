/* What a k-means result remembers of its import, so that new rows are treated alike. */
#ifndef SM_ENGINE_IMPORT_MODEL_H
#define SM_ENGINE_IMPORT_MODEL_H

#include "engine/import/importer.h"

/* Fills importer->model from the folder that the options name. */
sm_status sm_load_import_model(sm_importer *importer);

/* Gives the imported rows the model's columns, or fails. */
sm_status sm_fit_model(sm_importer *importer);

/* For columns that only their order can match with the model's: fails if that is in doubt. */
sm_status sm_check_unnamed_columns(const sm_importer *importer);

#endif
