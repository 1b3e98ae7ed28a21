#include "processors/signature/pattern_finder.h"

#include "processors/signature/loops.h"

enum { LOOK_AHEAD = 3 * IOP_WIDEST_TURN + 1 };

struct iop_level_queue {
    IOP_VECTOR(struct iop_item) items;
    size_t head;
    struct iop_loop *loop; /* that may get more turns */
    uint64_t passed;       /* the shape of the last item that went on as it came */
    /* The last level gets no loops. It only holds the latest items, as the first loop may make a
     * turn together with them. */
    struct iop_level_queue *next;
};

struct pattern_search {
    struct iop_finder *finder;
    const struct iop_pattern_taker *out;
    bool is_ending;
};

static void push(const struct pattern_search *search, struct iop_level_queue *level,
                 struct iop_item item);

static size_t length_of(const struct iop_level_queue *level) {
    return level->items.count - level->head;
}

static void leave(const struct pattern_search *search, const struct iop_item *item) {
    struct iop_finder *finder = search->finder;
    struct iop_piece piece = item->loop ? *item->loop : iop_piece_of(&item->request);
    if (!finder->joiner)
        finder->joiner = iop_alloc(sizeof *finder->joiner);
    iop_joiner_add(finder->joiner, &piece, search->out);
    free(item->loop);
}

static size_t width_thrice(const struct iop_item *items, size_t count) {
    for (size_t width = 1; width <= IOP_WIDEST_TURN && 3 * width <= count; width++)
        if (iop_repeats_thrice(items, width))
            return width;
    return 0;
}

/* Two like loops are a pair, but three or more of them at odd distances are not. */
static bool is_pair(const struct iop_level_queue *level, const struct iop_item *items,
                    size_t count) {
    return count >= 2 && items->loop && iop_items_alike(items, items + 1) &&
           level->passed != items->request.size &&
           (count == 2 || !iop_items_alike(items, items + 2));
}

/* The items in a turn of the loop that begins at the head, or 0. */
static size_t choose_width(const struct iop_level_queue *level) {
    const struct iop_item *items = &level->items.item[level->head];
    size_t count = length_of(level), width = width_thrice(items, count);
    if (width > 0)
        return width;
    for (size_t tried = 2; !width && tried <= IOP_WIDEST_TURN && 2 * tried <= count; tried++)
        width = iop_repeats_twice(items, tried) ? tried : 0;
    if (!width && is_pair(level, items, count))
        width = 1;
    /* Two turns are little evidence, and must not take the first item of a longer loop. */
    return width && !width_thrice(items + 1, count - 1) ? width : 0;
}

static void close_loop(const struct pattern_search *search, struct iop_level_queue *level) {
    struct iop_item item = iop_loop_close(level->loop);
    level->loop = NULL;
    level->passed = 0;
    if (!level->next->next)
        level->next->next = iop_alloc(sizeof *level);
    push(search, level->next, item);
}

/* Returns false if it has to wait for more items. */
static bool advance(const struct pattern_search *search, struct iop_level_queue *level) {
    size_t count = length_of(level);
    if (level->loop) {
        size_t width = level->loop->width;
        if (count >= width && iop_loop_extend(level->loop, &level->items.item[level->head]))
            level->head += width;
        else if (count >= width || search->is_ending)
            close_loop(search, level);
        else
            return false;
        return true;
    }
    if (count < (search->is_ending ? 1 : level->next ? LOOK_AHEAD : IOP_WIDEST_TURN))
        return false;
    const struct iop_item *head = &level->items.item[level->head];
    size_t width = level->next ? choose_width(level) : 0;
    level->loop = width ? iop_loop_open(head, width) : NULL;
    if (level->loop)
        return true;
    level->head++;
    level->passed = head->request.size;
    if (level->next)
        push(search, level->next, *head);
    else
        leave(search, head);
    return true;
}

static void push(const struct pattern_search *search, struct iop_level_queue *level,
                 struct iop_item item) {
    if (level->head > 0 && level->items.count == level->items.capacity) {
        memmove(level->items.item, level->items.item + level->head, length_of(level) * sizeof item);
        level->items.count -= level->head;
        level->head = 0;
    }
    if (level->items.count < level->items.capacity)
        level->items.item[level->items.count++] = item;
    else
        *IOP_PUSH(level->items) = item;
    while (advance(&(struct pattern_search){ search->finder, search->out, false }, level))
        ;
}

void iop_finder_add(struct iop_finder *finder, const struct iop_request *request,
                    const struct iop_pattern_taker *out) {
    if (!finder->first) {
        finder->first = iop_alloc(sizeof *finder->first);
        finder->first->next = iop_alloc(sizeof *finder->first);
    }
    push(&(struct pattern_search){ finder, out, false }, finder->first,
         (struct iop_item){ *request, NULL });
}

void iop_finder_finish(struct iop_finder *finder, const struct iop_pattern_taker *out) {
    for (struct iop_level_queue *level = finder->first; level; level = level->next)
        while (advance(&(struct pattern_search){ finder, out, true }, level))
            ;
    if (finder->joiner)
        iop_joiner_finish(finder->joiner, out);
}

static void persist_loop(struct iop_loop *loop, struct iop_state *state) {
    uint32_t width = 0;
    iop_piece_persist(&loop->piece, state);
    iop_piece_persist(&loop->first_turn, state);
    iop_piece_drop_nodes(&loop->first_turn);
    iop_state_i64(state, &loop->turn_start);
    if (!iop_state_require(state, loop->piece.count > 1))
        return;
    IOP_EACH_NODE (node, loop->piece.nodes + 1, loop->piece.nodes + loop->piece.count)
        width++;
    loop->width = width;
}

static void persist_level(struct iop_level_queue *level, struct iop_state *state) {
    IOP_EXTEND(level->items, level->head + iop_state_count(state, length_of(level)));
    for (size_t i = level->head; i < level->items.count; i++) {
        struct iop_item *item = &level->items.item[i];
        iop_request_persist(&item->request, state);
        if (!iop_state_has(state, item->loop))
            continue;
        item->loop = item->loop ? item->loop : iop_alloc(sizeof *item->loop);
        iop_piece_persist(item->loop, state);
        iop_state_require(state, item->loop->count > 1);
    }
    iop_state_u64(state, &level->passed);
    if (!iop_state_has(state, level->loop))
        return;
    level->loop = level->loop ? level->loop : iop_alloc(sizeof *level->loop);
    persist_loop(level->loop, state);
}

void iop_finder_persist(struct iop_finder *finder, struct iop_state *state) {
    const struct iop_level_queue *last = NULL;
    for (struct iop_level_queue **level = &finder->first; iop_state_has(state, *level);
         level = &(*level)->next) {
        last = *level = *level ? *level : iop_alloc(sizeof **level);
        persist_level(*level, state);
    }
    iop_state_require(state, !last || !last->loop);
    if (!iop_state_has(state, finder->joiner))
        return;
    finder->joiner = finder->joiner ? finder->joiner : iop_alloc(sizeof *finder->joiner);
    iop_joiner_persist(finder->joiner, state);
}

void iop_finder_free(struct iop_finder *finder) {
    for (struct iop_level_queue *level = NULL; (level = finder->first); free(level)) {
        for (size_t i = level->head; i < level->items.count; i++)
            iop_item_free(&level->items.item[i]);
        if (level->loop)
            free(level->loop->piece.nodes);
        free(level->loop);
        free(level->items.item);
        finder->first = level->next;
    }
    if (finder->joiner)
        iop_joiner_free(finder->joiner);
    free(finder->joiner);
}
