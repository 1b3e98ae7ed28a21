#include "tools/top/screen.h"

#include "runtime/base/calendar.h"
#include "runtime/output/text_table.h"
#include "runtime/system/signals.h"
#include "runtime/system/thread.h"
#include "tools/top/terminal.h"
#include "tools/top/text.h"

#include <pthread.h>
#include <stdatomic.h>

enum { ESCAPE = 0x1b, END_OF_INPUT = 'D' - '@' };

/* The keys are the words' first letters. A small n shows the next file system. */
static const char sort_keys[] = "boml", group_keys[] = "juaptN";
static const char help[] =
    "b)ytes o)ps m)eta l)atency | j)ob u)ser a)ccount p)rogram t)arget N)ode | q)uit";

struct iop_top_screen {
    pthread_t thread;
    pthread_mutex_t lock; /* for the board */
    struct iop_top_board board;
    atomic_bool is_changed, is_closing;
    struct iop_top_choice choice;
    size_t first_load; /* those before it are scrolled away */
    size_t width, height;
    iop_time second; /* of the last drawing */
    bool is_in_escape;
};

static const char *codes_for(enum iop_top_look look) {
    const char *no_colour = getenv("NO_COLOR");
    if (look == IOP_TOP_WARNING)
        return no_colour && *no_colour ? "\x1b[1m" : "\x1b[1;31m";
    return look == IOP_TOP_HEADING ? "\x1b[1m" : look == IOP_TOP_TITLES ? "\x1b[7m" : "";
}

static void draw_line(struct iop_buffer *out, size_t row, const char *line, size_t width) {
    struct iop_text_fit fit = iop_text_fit(line + 1, width);
    iop_buffer_printf(out, "\x1b[%zu;1H\x1b[K%s%.*s%*s\x1b[m", row + 1,
                      codes_for((enum iop_top_look)line[0]), (int)fit.bytes, line + 1,
                      *line == IOP_TOP_TITLES ? (int)(width - fit.columns) : 0, "");
}

static void write_body(struct iop_top_screen *self, struct iop_buffer *body, size_t height) {
    pthread_mutex_lock(&self->lock);
    struct iop_top_board view = self->board;
    view.time = view.is_past ? view.time : iop_wall_clock();
    self->first_load = self->first_load < view.loads.count ? self->first_load : 0;
    if (self->first_load > 0) {
        view.loads.item += self->first_load;
        view.loads.count -= self->first_load;
    }
    if (view.origin)
        iop_top_text(body, &view, self->choice, height);
    else
        iop_top_line(body, IOP_TOP_PLAIN, "Waiting for the first data ...");
    pthread_mutex_unlock(&self->lock);
}

static void draw(struct iop_top_screen *self) {
    struct iop_buffer body = { 0 }, footer = { 0 }, out = { 0 };
    struct iop_error message;
    iop_terminal_last_message(&message);
    size_t below = *message.text ? 2 : 1, room = IOP_MAX(self->height, below + 1) - below;
    write_body(self, &body, room);
    char *rest = iop_buffer_text(&body);
    for (size_t row = 0; row < room; row++) {
        const char *line = *rest ? strsep(&rest, "\n") : " ";
        bool is_cut = row > 0 && row + 1 == room && *rest;
        draw_line(&out, row, is_cut ? "#More below: n shows the next file system" : line,
                  self->width);
    }
    if (*message.text)
        iop_top_line(&footer, IOP_TOP_WARNING, message.text);
    iop_top_line(&footer, IOP_TOP_TITLES, help);
    rest = iop_buffer_text(&footer);
    for (size_t row = room; row < self->height; row++)
        draw_line(&out, row, strsep(&rest, "\n"), self->width);
    iop_terminal_write(&out);
    iop_buffer_free(&body);
    iop_buffer_free(&footer);
    iop_buffer_free(&out);
}

/* An arrow or function key comes as a burst that begins with ESCAPE, and is none of ours. */
static void press(struct iop_top_screen *self, int key) {
    bool ends_burst = key < 0 || (key >= '@' && key != '[' && key != 'O');
    if (key == ESCAPE || (self->is_in_escape && key != IOP_HUNG_UP)) {
        self->is_in_escape = !ends_burst;
        return;
    }
    const char *sort = key > 0 ? strchr(sort_keys, key) : NULL;
    const char *group = key > 0 ? strchr(group_keys, key) : NULL;
    if (sort)
        self->choice.sort = (unsigned)(sort - sort_keys);
    if (group)
        self->choice.group = (unsigned)(group - group_keys);
    if (self->choice.sort == IOP_TOP_BY_LATENCY && sort)
        self->choice.group = IOP_TOP_TARGET;
    else if (self->choice.sort == IOP_TOP_BY_LATENCY && self->choice.group != IOP_TOP_TARGET)
        self->choice.sort = IOP_BY_BYTES;
    self->first_load += key == 'n';
    if (key == 'q' || key == END_OF_INPUT || key == IOP_HUNG_UP)
        iop_request_stop();
}

static void *attend(void *context) {
    struct iop_top_screen *self = context;
    for (int key = IOP_RESUMED; !self->is_closing && !iop_stop_requested();) {
        size_t width = self->width, height = self->height;
        iop_time second = iop_wall_clock() / IOP_SECOND;
        iop_terminal_size(&self->width, &self->height);
        if (atomic_exchange(&self->is_changed, false) || key != IOP_NO_KEY ||
            second != self->second || width != self->width || height != self->height)
            draw(self);
        self->second = second;
        key = iop_terminal_key();
        press(self, key);
    }
    iop_terminal_give_back();
    return NULL;
}

struct iop_top_screen *iop_top_screen_open(struct iop_top_choice choice) {
    struct iop_top_screen *self = iop_alloc(sizeof *self);
    self->choice = choice;
    pthread_mutex_init(&self->lock, NULL);
    iop_terminal_take();
    self->thread = iop_thread_start(attend, self);
    return self;
}

void iop_top_screen_show(struct iop_top_screen *screen, const struct iop_top_board *board) {
    pthread_mutex_lock(&screen->lock);
    iop_top_board_copy(&screen->board, board);
    pthread_mutex_unlock(&screen->lock);
    screen->is_changed = true;
}

void iop_top_screen_close(struct iop_top_screen *screen) {
    if (!screen)
        return;
    screen->is_closing = true;
    pthread_join(screen->thread, NULL);
    pthread_mutex_destroy(&screen->lock);
    iop_top_board_clear(&screen->board);
    free(screen);
}
