/* Puts what a trace shows into words: its access patterns, and the advice on layout. `iopulse
 * signature` prints it in full, and a job's report uses the same sentences. */
#ifndef IOP_TOOLS_SIGNATURE_TEXT_H
#define IOP_TOOLS_SIGNATURE_TEXT_H

#include "runtime/base/units.h"
#include "runtime/database/record_list.h"

/* The records are the summaries of traces, and their layouts. */
void iop_describe_traces(struct iop_buffer *out, const struct iop_record_list *records);

/* The same in a line or two for each. */
void iop_mention_traces(struct iop_buffer *out, const struct iop_record_list *records);

/* Whether the record is advice that belongs to this trace. */
bool iop_is_advice_for(const struct iop_record *record, const struct iop_trace_summary *trace);

const char *iop_layer_title(const char *layer);

/* "backward strided, 3 times" */
struct iop_label iop_pattern_label(const struct iop_traits *traits);

/* With "~" before it if the sizes vary. */
struct iop_label iop_request_size_label(const struct iop_traits *traits);

/* Sentences, whose names are left as they are. */
void iop_write_trace_facts(struct iop_buffer *out, const struct iop_trace_summary *trace);
void iop_write_advice(struct iop_buffer *out, const struct iop_layout_advice *advice);

#endif
