/* A survey as records. */
#ifndef IOP_TOOLS_SURVEY_RECORDS_H
#define IOP_TOOLS_SURVEY_RECORDS_H

#include "tools/survey/survey.h"

/* As lines of JSON, or as one table of CSV that has the columns of all types. */
void iop_survey_write_records(struct iop_buffer *out, const struct iop_survey *survey, bool csv);

#endif
