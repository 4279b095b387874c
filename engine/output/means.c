/* Each column's mean in each cluster of a table, over the cells that are not missing. One scan
 * serves as many clusters as fit. Sums run in row order, so they do not depend on how many do. */
#include "engine/arithmetic.h"
#include "engine/kernels/kernel.h"
#include "engine/output/sheet.h"

typedef struct total {
    sm_twofold values;
    uint64_t missing;
} total;

typedef struct means {
    sm_sheet *sheet;
    sm_member_reader members;
    sm_scan scan;
    double *values; /* of one row */
    uint64_t most_clusters;
    sm_range clusters;
    total *totals;
    uint64_t *sizes;
    sm_writer digests;
} means;

static void lay_out(sm_plan *plan, void *context)
{
    means *state = context;
    const sm_rows *rows = &state->sheet->data->rows;
    size_t cluster_bytes = rows->columns * sizeof(total) + sizeof(uint64_t);
    state->most_clusters =
        sm_clamp(plan->room / cluster_bytes, 1, state->sheet->outcome->cluster_count);
    state->totals = sm_take(plan, "sums", state->most_clusters * rows->columns, sizeof(total));
    state->sizes = sm_take(plan, "sums", state->most_clusters, sizeof(uint64_t));
    state->values = sm_take(plan, "sums", rows->columns, sizeof(double));
    sm_take_scan(plan, 0, &state->scan, rows, sm_stream_bytes(plan));
    sm_take_reader(plan, 0, &state->members.reader, sm_stream_bytes(plan));
    sm_take_writer(plan, 0, &state->digests, sm_stream_bytes(plan));
}

static void add_row(means *state, uint64_t cluster, sm_row row)
{
    const sm_rows *rows = &state->sheet->data->rows;
    state->sheet->job->kernel->to_doubles(row.values, rows->dtype, row.length, state->values);
    state->sizes[cluster]++;
    total *totals = state->totals + cluster * rows->columns;
    for (uint32_t entry = 0; entry < row.length; entry++) {
        total *column = &totals[row.indices ? row.indices[entry] : entry];
        double value = state->values[entry];
        if (isnan(value))
            column->missing++;
        else
            sm_twofold_add(&column->values, value);
    }
}

static sm_status add_rows(sm_job *job, means *state)
{
    const sm_rows *rows = &state->sheet->data->rows;
    sm_member_reader *members = &state->members;
    sm_range clusters = state->clusters;
    SM_TRY(sm_members_start(members, state->sheet));
    sm_scan_start(&state->scan, (sm_range){0, rows->count});
    while (members->row != SM_NO_ROW) {
        sm_batch batch;
        SM_TRY(sm_scan_next(&state->scan, &batch));
        while (members->row < batch.first + batch.count) {
            if (members->cluster >= clusters.first && members->cluster < clusters.end)
                add_row(state, members->cluster - clusters.first,
                        sm_batch_row(rows, &batch, members->row - batch.first));
            SM_TRY(sm_members_advance(members));
        }
        SM_TRY(sm_progress(job, 0, 0));
    }
    return SM_OK;
}

static void write_means(means *state, uint64_t cluster)
{
    const sm_data *data = state->sheet->data;
    for (uint32_t column = 0; column < data->rows.columns; column++) {
        const total *cells = &state->totals[cluster * data->rows.columns + column];
        uint64_t count = state->sizes[cluster] - cells->missing;
        bool has_mean = count > 0 && !(data->categorical && data->categorical[column]);
        double mean = has_mean ? (cells->values.sum + cells->values.lost) / (double)count : NAN;
        sm_write(&state->digests, &mean, sizeof mean);
    }
}

static sm_status run(sm_job *job, void *context)
{
    means *state = context;
    sm_sheet *sheet = state->sheet;
    uint64_t cluster_count = sheet->outcome->cluster_count;
    SM_TRY(sm_scratch_file(job, &sheet->digests.file));
    sm_writer_start(&state->digests, sheet->digests);
    for (uint64_t first = 0; first < cluster_count; first += state->most_clusters) {
        uint64_t count = sm_min(state->most_clusters, cluster_count - first);
        state->clusters = (sm_range){first, first + count};
        memset(state->totals, 0, count * sheet->data->rows.columns * sizeof(total));
        memset(state->sizes, 0, count * sizeof(uint64_t));
        SM_TRY(add_rows(job, state));
        for (uint64_t cluster = 0; cluster < count; cluster++)
            write_means(state, cluster);
    }
    return sm_writer_flush(&state->digests);
}

sm_status sm_find_means(sm_sheet *sheet)
{
    means state = {.sheet = sheet};
    return sm_sheet_phase(
        sheet, (sm_phase){.name = "means", .lay_out = lay_out, .run = run, .state = &state});
}
