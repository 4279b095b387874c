/* Makes one data set of binary files. They stay in place as long as all can, and are alike. */
#include "engine/import/matrices.h"

static sm_dtype common_dtype(const sm_rows *a, const sm_rows *b)
{
    if (a->dtype == b->dtype && !sm_is_sparse(a) && !sm_is_sparse(b))
        return a->dtype;
    bool narrow =
        sm_float_holding(a->dtype) == SM_FLOAT32 && sm_float_holding(b->dtype) == SM_FLOAT32;
    return narrow ? SM_FLOAT32 : SM_FLOAT64;
}

static bool is_in_place(const sm_importer *importer)
{
    return importer->imported->data.rows.parts == importer->inputs->parts;
}

static void begin_with(sm_importer *importer, const sm_shard *shard)
{
    sm_rows *whole = &importer->imported->data.rows;
    *whole = shard->rows;
    if (!sm_is_sparse(whole))
        sm_place_dense(whole, shard->in_place ? importer->inputs->parts : &importer->part,
                       shard->part.values);
}

static sm_status append(sm_importer *importer, const sm_shard *shard)
{
    sm_job *job = importer->job;
    sm_rows *whole = &importer->imported->data.rows;
    const sm_rows *rows = &shard->rows;
    if (is_in_place(importer) && shard->in_place && rows->dtype == whole->dtype &&
        rows->row_gap == whole->row_gap) {
        importer->inputs->parts[whole->part_count++] =
            (sm_part){shard->part.values, whole->count, rows->count};
        whole->count += rows->count;
        return SM_OK;
    }
    bool sparse = sm_is_sparse(whole) || sm_is_sparse(rows);
    sm_part *part = sparse ? NULL : &importer->part;
    sm_dtype dtype = common_dtype(whole, rows);
    if (is_in_place(importer) || dtype != whole->dtype || sparse != sm_is_sparse(whole))
        SM_TRY(sm_rewrite_rows(job, whole, part, dtype, 0));
    SM_TRY(sm_append_rows(job, whole, part, rows, 0));
    return sm_release_rows(job, rows);
}

sm_status sm_add_shard(sm_importer *importer, size_t number, const sm_shard *shard)
{
    sm_rows *whole = &importer->imported->data.rows;
    sm_input *input = &importer->inputs->inputs[number];
    input->first_row = whole->count;
    input->rows = shard->rows.count;
    if (shard->rows.count == 0)
        return sm_release_rows(importer->job, &shard->rows);
    if (whole->count == 0) {
        begin_with(importer, shard);
        return SM_OK;
    }
    if (shard->rows.columns != whole->columns)
        return sm_fail(importer->job->error, SM_BAD_INPUT,
                       "%s: it has %u column%s, but the files before it have %u", input->path,
                       shard->rows.columns, shard->rows.columns == 1 ? "" : "s", whole->columns);
    return append(importer, shard);
}

sm_status sm_import_binary(sm_importer *importer)
{
    SM_TRY(sm_expect_parts(importer));
    for (size_t number = 0; number < importer->inputs->count; number++) {
        sm_shard shard;
        SM_TRY(sm_read_shard(importer, number, false, &shard));
        SM_TRY(sm_add_shard(importer, number, &shard));
    }
    return SM_OK;
}
