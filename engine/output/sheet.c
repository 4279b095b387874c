#include "engine/output/sheet.h"

#include "engine/arithmetic.h"

sm_status sm_sheet_phase(sm_sheet *sheet, sm_phase phase)
{
    if (sheet->action == SM_RUN_PHASES)
        return sm_phase_run(sheet->job, &phase);
    if (sheet->action == SM_DESCRIBE_PHASES)
        sm_phase_describe(sheet->job, &phase, NULL, 0);
    sheet->floor = sm_max(sheet->floor, sm_phase_floor(sheet->job, &phase));
    return SM_OK;
}

sm_status sm_counting(void *context, uint64_t *key)
{
    *key = (*(uint64_t *)context)++;
    return SM_OK;
}

sm_status sm_begin_table(sm_job *job, sm_writer *writer, const char *name, const char *headings)
{
    sm_array table = {0};
    SM_TRY(sm_result_file(job, name, &table.file));
    sm_writer_start(writer, table);
    sm_csv_literal(writer, headings);
    return SM_OK;
}

sm_status sm_end_table(sm_job *job, sm_writer *writer)
{
    SM_TRY(sm_writer_flush(writer));
    return sm_close_file(job, writer->array.file);
}

sm_status sm_write_gathered(sm_writer *writer, sm_gather *gather)
{
    sm_item string;
    SM_TRY(sm_gather_next(gather, &string));
    sm_csv_text(writer, string.elements, string.length, ',');
    return SM_OK;
}
