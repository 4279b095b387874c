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

sm_status sm_write_gathered(sm_writer *writer, sm_gather *gather)
{
    sm_item string;
    SM_TRY(sm_gather_next(gather, &string));
    sm_csv_text(writer, string.elements, string.length, ',');
    return SM_OK;
}
