/* Lines such as 1,5 hold one number with a decimal comma, or two whole numbers. */
#ifndef SM_IO_FORMAT_CSV_COMMAS_H
#define SM_IO_FORMAT_CSV_COMMAS_H

#include "io/format/csv_record.h"

typedef enum sm_lone_comma {
    SM_UNCLEAR_COMMA,
    SM_DECIMAL_COMMA,
    SM_LIKELY_DELIMITING_COMMA,
    SM_DELIMITING_COMMA /* also where the lines are not of that kind */
} sm_lone_comma;

/* What the caller knows. */
typedef struct sm_comma_clues {
    sm_lone_comma comma;
    bool header;         /* a line of text above the numbers is their heading, and no title */
    const char *heading; /* optional: so is a line with this text */
} sm_comma_clues;

/* Judges the first lines under the cursor, and overwrites `record`. */
sm_lone_comma sm_judge_commas(sm_csv_cursor cursor, sm_comma_clues clues, sm_record *record);

#endif
