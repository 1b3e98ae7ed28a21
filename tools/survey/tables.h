/* What a survey says to people, on a terminal and on a page alike. */
#ifndef IOP_TOOLS_SURVEY_TABLES_H
#define IOP_TOOLS_SURVEY_TABLES_H

#include "tools/survey/survey.h"

enum iop_cell_kind { IOP_CELL_TEXT, IOP_CELL_USER, IOP_CELL_JOB, IOP_CELL_BAR, IOP_CELL_NUMBER };

struct iop_survey_cell {
    enum iop_cell_kind kind;
    const char *text; /* of the first three kinds; it lives as long as the survey */
    struct iop_figure figure;
    double value, previous;
    bool is_estimate;
};

enum iop_survey_part {
    IOP_PART_SMALL_USERS,
    IOP_PART_SMALL_SIZES,
    IOP_PART_CENSUS,
    IOP_PART_TOTALS,
    IOP_PART_ACTIVITY,
    IOP_PART_TOP_SHARE,
    IOP_PART_PERCENTILES,
    IOP_PART_TOP_LISTS, /* one for each grouping and ranking figure, but for the first part */
    IOP_PARTS = IOP_PART_TOP_LISTS + IOP_LEAGUES * IOP_RANK_BYS - 1
};

struct iop_survey_table {
    const char *title, *note; /* the note may be NULL */
    const char *titles[12];   /* as for a grid */
    size_t columns;
    IOP_VECTOR(struct iop_survey_cell) cells;
};

/* It has no cells if there is nothing to show. Free cells.item when done. */
struct iop_survey_table iop_survey_table(const struct iop_survey *survey, size_t part);

struct iop_label iop_survey_value_label(const struct iop_figure *figure, double value);

/* Against the period before, such as "+12%"; empty if either is unknown. */
struct iop_label iop_survey_change_label(const struct iop_figure *figure, double value,
                                         double previous);

/* Sentences, in which users' text is as it is stored. The caller frees them. */
char *iop_survey_scope(const struct iop_survey *survey);
char *iop_survey_verdict(const struct iop_survey *survey);

/* All of it, as text for a terminal. */
void iop_survey_describe(struct iop_buffer *out, const struct iop_survey *survey);

#endif
