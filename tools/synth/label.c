#include "tools/synth/label.h"

#include "tools/synth/lustre.h"

#include <inttypes.h>

static void write_subject(FILE *file, const struct iop_plant *plant) {
    if (plant->subject == IOP_ABOUT_JOB)
        fprintf(file, "\"job\":\"%s\",", iop_actor_id(plant->culprit[0]).text);
    if (plant->subject == IOP_ABOUT_USER)
        fprintf(file, "\"user\":\"" IOP_SYNTH_USER "\",", plant->culprit[0]->job.user);
    if (plant->subject == IOP_ABOUT_TARGET)
        fprintf(file, "\"target\":\"%s\",", iop_target_name(plant->place).text);
    if (plant->subject != IOP_ABOUT_NODES)
        return;
    fputs("\"nodes\":[", file);
    for (size_t i = 0; i < (size_t)plant->size; i++)
        fprintf(file, "%s\"" IOP_SYNTH_NODE "\"", i ? "," : "", plant->place + i + 1);
    fputs("],", file);
}

void iop_write_label(struct iop_synth_site *site, const struct iop_plant *plant) {
    static const char *const side_effects[] = { "heavy_io", "load_spike", "hot_target",
                                                "io_bound", "bursty",     "unusual_run" };
    FILE *file = site->archive.file[IOP_SYNTH_LABELS];
    fprintf(file,
            "{\"type\":\"label\",\"rule\":\"%s\",\"variant\":\"%s\",\"fs\":\"" IOP_SYNTH_FS "\",",
            plant->rule, plant->variant);
    write_subject(file, plant);
    fprintf(file,
            "\"from\":%" PRId64 ",\"to\":%" PRId64 ",\"size\":%" PRId64
            ",\"unit\":\"%s\",\"culprits\":[",
            iop_site_time(site, plant->from) / IOP_SECOND,
            iop_site_time(site, plant->to) / IOP_SECOND, plant->size, plant->unit);
    for (size_t i = 0; i < plant->culprits; i++)
        fprintf(file, "%s\"%s\"", i ? "," : "", iop_actor_id(plant->culprit[i]).text);
    fputs("],\"also\":[", file);
    const char *comma = "";
    IOP_EACH_BIT (i, plant->side_effects) {
        fprintf(file, "%s\"%s\"", comma, side_effects[i]);
        comma = ",";
    }
    fputs("]}\n", file);
    site->synth->labels++;
}
