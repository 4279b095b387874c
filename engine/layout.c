#include "engine/layout.h"

#include "engine/scan.h"

static const char *sparse_fault(const sm_rows *rows)
{
    if (rows->dtype != SM_FLOAT32 && rows->dtype != SM_FLOAT64)
        return "sparse values must be float32 or float64";
    if (!rows->indices.file || !rows->values.file)
        return "sparse rows need files for `indices` and `values`";
    return NULL;
}

/* Among several ranks, each needs only the files of its own rows. */
static const char *dense_fault(const sm_job *job, const sm_rows *rows)
{
    if ((unsigned)rows->dtype > SM_UINT64)
        return "`dtype` is no sm_dtype";
    uint64_t placed = 0;
    for (size_t index = 0; rows->parts && index < rows->part_count; index++) {
        const sm_part *part = &rows->parts[index];
        if (part->first_row != placed)
            return "a part's `first_row` must be the count of the rows before it";
        if (!part->values.file && job->ranks == 1)
            return "a part has no file";
        placed += part->rows;
    }
    return placed < rows->count ? "the parts have fewer rows than `count`" : NULL;
}

sm_status sm_check_layout(sm_job *job, const sm_data *data)
{
    if (!data || job->settings.dry_run)
        return SM_OK;
    const sm_rows *rows = &data->rows;
    const char *fault = sm_is_sparse(rows) ? sparse_fault(rows) : dense_fault(job, rows);
    return fault ? sm_fail(job->error, SM_WRONG_CALL, "%s: %s", sm_data_name(data), fault) : SM_OK;
}
