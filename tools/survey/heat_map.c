#include "tools/survey/heat_map.h"

#include "runtime/base/memory.h"

#include <math.h>

/* In the units of the view box. */
enum { LEFT = 82, TOP = 86, SIDE = 280, GAP = 6, DEPTH = 64, WIDTH = 452, HEIGHT = 412 };
enum { SHARE_BINS = 20, FEWEST_BINS = 10, MOST_TICKS = 6, SHADES = 5 };

static const char *const doings[] = { "read", "write" };

/* Slot 0 is the bin of zero, and the others are the bins from `first` on. */
struct drawing {
    struct iop_page *page;
    const struct iop_heat *heat;
    bool is_index;
    size_t first, slots;
    double step;
    uint64_t fullest;
};

static bool is_binary(enum iop_unit unit) {
    return unit == IOP_UNIT_BYTES || unit == IOP_UNIT_BYTE_RATE;
}

struct iop_heat *iop_heat_create(enum iop_unit unit) {
    struct iop_heat *heat = iop_alloc(sizeof *heat);
    heat->unit = unit;
    for (int bin = 1; bin < IOP_HEAT_BINS; bin++)
        heat->upto[bin] = unit == IOP_UNIT_SHARE ? (double)bin / SHARE_BINS
                          : is_binary(unit)      ? pow(4, bin - 1)
                                                 : (bin % 2 ? 1 : 3) * pow(10, (bin - 1) >> 1);
    return heat;
}

static size_t bin_of(const struct iop_heat *heat, double value) {
    size_t bin = 0;
    while (bin + 1 < IOP_HEAT_BINS && value > heat->upto[bin])
        bin++;
    return bin;
}

void iop_heat_add(struct iop_heat *heat, double read, double write) {
    if (isnan(read) || isnan(write))
        return;
    heat->jobs[bin_of(heat, read)][bin_of(heat, write)]++;
    heat->count++;
}

static uint64_t jobs_in(const struct iop_heat *heat, enum iop_direction direction, size_t bin) {
    uint64_t jobs = 0;
    for (size_t other = 0; other < IOP_HEAT_BINS; other++)
        jobs += direction == IOP_READ ? heat->jobs[bin][other] : heat->jobs[other][bin];
    return jobs;
}

static double share_up_to(const struct iop_heat *heat, enum iop_direction direction, size_t bin) {
    uint64_t jobs = 0;
    for (size_t i = 0; i <= bin; i++)
        jobs += jobs_in(heat, direction, i);
    return (double)jobs / (double)heat->count;
}

static size_t bin_at(const struct drawing *drawing, size_t slot) {
    return slot ? drawing->first + slot - 1 : 0;
}

/* Both axes get the same range, so that the diagonal is where reading equals writing. */
static void fit(struct drawing *drawing) {
    const struct iop_heat *heat = drawing->heat;
    size_t first = IOP_HEAT_BINS, last = 1;
    for (size_t read = 0; read < IOP_HEAT_BINS; read++) {
        if (read > 0 && jobs_in(heat, IOP_READ, read) + jobs_in(heat, IOP_WRITE, read) > 0) {
            first = IOP_MIN(first, read);
            last = read;
        }
        for (size_t write = 0; write < IOP_HEAT_BINS; write++)
            drawing->fullest = IOP_MAX(drawing->fullest, heat->jobs[read][write]);
    }
    last = IOP_MAX(last, heat->unit == IOP_UNIT_SHARE ? SHARE_BINS : FEWEST_BINS);
    drawing->first = heat->unit == IOP_UNIT_SHARE ? 1 : IOP_MIN(first, last - FEWEST_BINS + 1);
    drawing->slots = last - drawing->first + 2;
    drawing->step = (double)(SIDE - GAP) / (double)drawing->slots;
}

/* How far along its axis a slot begins. Zero stands apart. */
static double offset_of(const struct drawing *drawing, size_t slot) {
    return (double)slot * drawing->step + (slot ? GAP : 0);
}

static struct iop_label edge_label(const struct drawing *drawing, size_t bin) {
    double edge = drawing->heat->upto[bin];
    return drawing->is_index ? iop_ratio_label(edge) : iop_unit_label(drawing->heat->unit, edge);
}

static void describe_bin(const struct drawing *drawing, enum iop_direction direction, size_t bin) {
    if (bin == 0)
        iop_html(drawing->page, "%s: none", doings[direction]);
    else
        iop_html(drawing->page, "%s: over %s, up to %s", doings[direction],
                 edge_label(drawing, bin - 1).text, edge_label(drawing, bin).text);
}

static double shade_of(const struct drawing *drawing, double jobs) {
    return drawing->fullest > 1 ? 0.25 + 0.75 * log(jobs) / log((double)drawing->fullest) : 1;
}

static void draw_cells(const struct drawing *drawing) {
    struct iop_page *page = drawing->page;
    iop_html(page,
             "<path d=\"M%d %dh%dv%dh-%dzM%d %dl%d -%d\" fill=\"none\" stroke=\"currentColor\""
             " opacity=\".2\"/><g style=\"fill:var(--c)\">",
             LEFT, TOP, SIDE, SIDE, SIDE, LEFT, TOP + SIDE, SIDE, SIDE);
    for (size_t x = 0; x < drawing->slots; x++) {
        for (size_t y = 0; y < drawing->slots; y++) {
            size_t read = bin_at(drawing, x), write = bin_at(drawing, y);
            size_t jobs = drawing->heat->jobs[read][write];
            if (jobs == 0)
                continue;
            iop_html(page,
                     "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" opacity=\"%.2f\">"
                     "<title>%zu job%s\n",
                     LEFT + offset_of(drawing, x) + 0.5,
                     TOP + SIDE - offset_of(drawing, y) - drawing->step + 0.5, drawing->step - 1,
                     drawing->step - 1, shade_of(drawing, (double)jobs), jobs, jobs > 1 ? "s" : "");
            describe_bin(drawing, IOP_READ, read);
            iop_html(page, "\n");
            describe_bin(drawing, IOP_WRITE, write);
            iop_html(page, "</title></rect>");
        }
    }
    iop_html(page, "</g>");
}

static void draw_curve(const struct drawing *drawing, const struct iop_heat *heat,
                       enum iop_direction direction) {
    iop_html(drawing->page,
             "<polyline fill=\"none\" stroke=\"currentColor\" pointer-events=\"none\" ");
    iop_html(drawing->page, heat == drawing->heat ? "stroke-width=\"1.5\" points=\""
                                                  : "stroke-dasharray=\"3 3\" points=\"");
    for (size_t slot = 0; slot < drawing->slots; slot++)
        iop_html(drawing->page, "%.1f,%.1f ", offset_of(drawing, slot) + drawing->step,
                 DEPTH * share_up_to(heat, direction, bin_at(drawing, slot)));
    iop_html(drawing->page, "\"/>");
}

/* It is drawn with x along the axis and y away from the map, and turned into place. */
static void draw_margin(const struct drawing *drawing, const struct iop_heat *before,
                        enum iop_direction direction) {
    struct iop_page *page = drawing->page;
    uint64_t highest = 0;
    for (size_t bin = 0; bin < IOP_HEAT_BINS; bin++)
        highest = IOP_MAX(highest, jobs_in(drawing->heat, direction, bin));
    if (direction == IOP_READ)
        iop_html(page, "<g class=\"c0\" transform=\"matrix(1 0 0 -1 %d %d)\">", LEFT, TOP - GAP);
    else
        iop_html(page, "<g class=\"c1\" transform=\"matrix(0 -1 1 0 %d %d)\">", LEFT + SIDE + GAP,
                 TOP + SIDE);
    iop_html(page, "<path d=\"M0 0h%dM0 %dh%d\" stroke=\"currentColor\" opacity=\".2\"/>", SIDE,
             DEPTH, SIDE);
    for (size_t slot = 0; slot < drawing->slots; slot++) {
        size_t bin = bin_at(drawing, slot), jobs = jobs_in(drawing->heat, direction, bin);
        if (jobs == 0)
            continue;
        iop_html(page,
                 "<rect x=\"%.1f\" width=\"%.1f\" height=\"%.1f\" style=\"fill:var(--c)\">"
                 "<title>%zu job%s\n",
                 offset_of(drawing, slot) + 0.5, drawing->step - 1,
                 fmax(1, DEPTH * (double)jobs / (double)highest), jobs, jobs > 1 ? "s" : "");
        describe_bin(drawing, direction, bin);
        iop_html(page, "\n%.1f%% of the jobs are here or below</title></rect>",
                 100 * share_up_to(drawing->heat, direction, bin));
    }
    draw_curve(drawing, drawing->heat, direction);
    if (before->count > 0)
        draw_curve(drawing, before, direction);
    iop_html(page, "</g>");
}

static void draw_text(struct iop_page *page, double x, double y, const char *anchor,
                      const char *text) {
    iop_html(page, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>", x, y, anchor, text);
}

static void draw_axes(const struct drawing *drawing, const char *title) {
    struct iop_page *page = drawing->page;
    bool shares = drawing->heat->unit == IOP_UNIT_SHARE;
    size_t every = shares ? 5 : is_binary(drawing->heat->unit) && drawing->slots > 14 ? 5 : 2;
    every *= 1 + (drawing->slots - 2) / every / MOST_TICKS;
    every += every == 2 && drawing->heat->unit == IOP_UNIT_BYTE_RATE; /* its labels are long */
    draw_text(page, LEFT + drawing->step / 2, TOP + SIDE + 17, "end", "0");
    draw_text(page, LEFT - 7, TOP + SIDE - drawing->step / 2 + 4, "end", "0");
    for (size_t slot = 2; slot < drawing->slots; slot++) { /* the first is too near to zero */
        size_t bin = bin_at(drawing, slot);
        double along = offset_of(drawing, slot) + drawing->step;
        if ((shares ? bin : bin - 1) % every != 0)
            continue;
        iop_html(page, "<path d=\"M%.1f %dv4M%d %.1fh-4\" stroke=\"currentColor\"/>", LEFT + along,
                 TOP + SIDE, LEFT, TOP + SIDE - along);
        draw_text(page, LEFT + along, TOP + SIDE + 17, "middle", edge_label(drawing, bin).text);
        draw_text(page, LEFT - 7, TOP + SIDE - along + 4, "end", edge_label(drawing, bin).text);
    }
    iop_html(page,
             "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s, reading</text><text transform="
             "\"translate(11 %d) rotate(-90)\" text-anchor=\"middle\">%s, writing</text>",
             LEFT + SIDE / 2, HEIGHT - 6, title, TOP + SIDE / 2, title);
    draw_text(page, LEFT - 7, TOP - GAP - DEPTH + 4, "end", "100%");
    draw_text(page, WIDTH, TOP + SIDE + 17, "end", "100%");
}

static void draw_key(const struct drawing *drawing) {
    int x = LEFT + SIDE + GAP + 4, y = TOP - DEPTH + 12, width = (DEPTH + 12) / SHADES;
    for (int i = 0; i < SHADES; i++)
        iop_html(drawing->page,
                 "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"10\" style=\"fill:var(--c)\""
                 " opacity=\"%.2f\"/>",
                 x + i * width, y, width,
                 shade_of(drawing, pow((double)drawing->fullest, (double)i / (SHADES - 1))));
    draw_text(drawing->page, x, y - 6, "start", "Jobs");
    draw_text(drawing->page, x, y + 23, "start", "1");
    draw_text(drawing->page, x + SHADES * width, y + 23, "end",
              iop_count_label((double)drawing->fullest).text);
}

void iop_draw_heat(struct iop_page *page, const char *title, bool is_index,
                   const struct iop_heat *heat, const struct iop_heat *before) {
    struct drawing drawing = { .page = page, .heat = heat, .is_index = is_index };
    fit(&drawing);
    iop_html(page,
             "<svg class=\"heat c6\" viewBox=\"0 0 %d %d\" role=\"img\""
             " aria-label=\"%s: reading against writing\">",
             WIDTH + GAP, HEIGHT, title);
    draw_cells(&drawing);
    draw_margin(&drawing, before, IOP_READ);
    draw_margin(&drawing, before, IOP_WRITE);
    draw_axes(&drawing, title);
    draw_key(&drawing);
    iop_html(page, "</svg>\n");
}
