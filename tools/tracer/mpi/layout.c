#include "tools/tracer/mpi/layout.h"

#include "runtime/base/memory.h"

/* At 24 bytes each, of the program's memory. */
enum { MOST_BLOCKS = 1 << 22 };

/* clang-format off */
enum combiner {
    NAMED, DUP, CONTIGUOUS, VECTOR, HVECTOR_INTEGER, HVECTOR, INDEXED, HINDEXED_INTEGER, HINDEXED,
    INDEXED_BLOCK, STRUCT_INTEGER, STRUCT, SUBARRAY, DARRAY, F90_REAL, F90_COMPLEX, F90_INTEGER,
    RESIZED, HINDEXED_BLOCK
};
/* clang-format on */

/* The call that made a type. */
struct recipe {
    enum combiner combiner;
    int64_t int_count, address_count, large_count, type_count;
    int64_t *numbers; /* its arguments in their order, whatever their width */
    char *types;
};

static void add_block(struct layout *layout, int64_t offset, int64_t size) {
    struct block *last = layout->count ? &layout->blocks[layout->count - 1] : NULL;
    if (size == 0 || layout->has_failed)
        return;
    if (last && last->offset + last->size == offset) {
        last->size += size;
        layout->size += size;
        return;
    }
    if (layout->count == layout->capacity) {
        size_t capacity = IOP_MAX(2 * layout->capacity, 1);
        struct block *more =
            capacity <= MOST_BLOCKS ? realloc(layout->blocks, capacity * sizeof *more) : NULL;
        layout->has_failed = !more;
        if (!more)
            return;
        layout->blocks = more;
        layout->capacity = capacity;
    }
    layout->blocks[layout->count++] = (struct block){ offset, size, layout->size };
    layout->size += size;
}

static void add_copies(struct layout *layout, const struct layout *part, int64_t offset,
                       int64_t copies) {
    layout->has_failed |= part->has_failed;
    if (layout_is_dense(part)) {
        add_block(layout, offset + part->blocks->offset, copies * part->size);
        return;
    }
    for (int64_t copy = 0; copy < copies && !layout->has_failed; copy++)
        for (const struct block *block = part->blocks; block && block < part->blocks + part->count;
             block++)
            add_block(layout, offset + copy * part->extent + block->offset, block->size);
}

static struct recipe envelope_of(word type) {
    struct recipe recipe = { 0 };
    int combiner = mpi.first_combiner, ints = 0, addresses = 0, types = 0;
    /* The older call is an error for a type that was made with large counts. */
    if (mpi.Type_get_envelope_c) {
        mpi.Type_get_envelope_c(type, &recipe.int_count, &recipe.address_count, &recipe.large_count,
                                &recipe.type_count, &combiner);
    } else {
        mpi.Type_get_envelope(type, &ints, &addresses, &types, &combiner);
        recipe =
            (struct recipe){ .int_count = ints, .address_count = addresses, .type_count = types };
    }
    recipe.combiner = (enum combiner)(combiner - mpi.first_combiner);
    return recipe;
}

static bool is_basic(enum combiner combiner) {
    return combiner == NAMED || (combiner >= F90_REAL && combiner <= F90_INTEGER);
}

static bool read_contents(word type, struct recipe *recipe) {
    int64_t ints = recipe->int_count, large = recipe->large_count;
    int64_t before_large = recipe->combiner == SUBARRAY ? 1 : recipe->combiner == DARRAY ? 3 : 0;
    int *narrow = calloc((size_t)ints + 1, sizeof *narrow), rc = -1;
    int64_t *numbers = calloc((size_t)(ints + large + recipe->address_count) + 1, sizeof *numbers);
    recipe->numbers = numbers;
    recipe->types = calloc((size_t)recipe->type_count + 1, mpi.handle_size);
    if (narrow && numbers && recipe->types && mpi.Type_get_contents_c)
        rc = mpi.Type_get_contents_c(type, ints, recipe->address_count, large, recipe->type_count,
                                     narrow, numbers + ints + large, numbers + before_large,
                                     recipe->types);
    else if (narrow && numbers && recipe->types)
        rc = mpi.Type_get_contents(type, (int)ints, (int)recipe->address_count,
                                   (int)recipe->type_count, narrow, numbers + ints, recipe->types);
    for (int64_t i = 0; rc == 0 && i < ints; i++)
        numbers[i < before_large ? i : i + large] = narrow[i];
    free(narrow);
    return rc == 0;
}

/* Of `size` elements, those in runs of `run` that begin at `first` and every `step` after it. */
struct layout_dimension {
    int64_t size, first, run, step;
};

static struct layout_dimension subarray_dimension(const int64_t *numbers, int64_t index) {
    int64_t count = numbers[0];
    const int64_t *at = numbers + 1 + index;
    return (struct layout_dimension){ at[0], at[2 * count], at[count], at[0] };
}

/* The grid of processes is in C's order, whatever the array's. */
static struct layout_dimension darray_dimension(const int64_t *numbers, int64_t index) {
    int64_t count = numbers[2], place = numbers[1];
    const int64_t *at = numbers + 3 + index;
    int64_t size = at[0], kind = at[count], run = at[2 * count], processes = at[3 * count];
    if (kind != mpi.distribute_block && kind != mpi.distribute_cyclic)
        return (struct layout_dimension){ size, 0, size, size };
    for (int64_t later = 1; index + later < count; later++)
        place /= at[3 * count + later];
    if (run <= 0) /* the default */
        run = kind == mpi.distribute_cyclic ? 1 : (size + processes - 1) / processes;
    return (struct layout_dimension){ size, place % processes * run, run, processes * run };
}

/* Wraps one dimension after another around the element, which it frees. */
static struct layout array_of(const struct recipe *recipe, struct layout inner) {
    const int64_t *numbers = recipe->numbers;
    bool is_sub = recipe->combiner == SUBARRAY;
    int64_t count = numbers[is_sub ? 0 : 2];
    bool is_c = numbers[is_sub ? 1 + 3 * count : 3 + 4 * count] == mpi.order_c;
    for (int64_t i = 0; i < count; i++) {
        struct layout_dimension dimension =
            (is_sub ? subarray_dimension : darray_dimension)(numbers, is_c ? count - 1 - i : i);
        struct layout outer = { .extent = dimension.size * inner.extent };
        for (int64_t at = dimension.first; at < dimension.size; at += dimension.step)
            add_copies(&outer, &inner, at * inner.extent,
                       IOP_MIN(dimension.run, dimension.size - at));
        free(inner.blocks);
        inner = outer;
    }
    return inner;
}

/* Adds item `i` of a type that is a list of runs. */
static void add_run(struct layout *layout, const struct recipe *recipe, int64_t i,
                    const struct layout *part) {
    const int64_t *numbers = recipe->numbers;
    switch (recipe->combiner) {
    case VECTOR:
        add_copies(layout, part, i * numbers[2] * part->extent, numbers[1]);
        break;
    case HVECTOR:
    case HVECTOR_INTEGER:
        add_copies(layout, part, i * numbers[2], numbers[1]);
        break;
    case INDEXED:
        add_copies(layout, part, numbers[1 + numbers[0] + i] * part->extent, numbers[1 + i]);
        break;
    case HINDEXED:
    case HINDEXED_INTEGER:
    case STRUCT:
    case STRUCT_INTEGER:
        add_copies(layout, part, numbers[1 + numbers[0] + i], numbers[1 + i]);
        break;
    case INDEXED_BLOCK:
        add_copies(layout, part, numbers[2 + i] * part->extent, numbers[1]);
        break;
    case HINDEXED_BLOCK:
        add_copies(layout, part, numbers[2 + i], numbers[1]);
        break;
    default:
        layout->has_failed = true;
    }
}

/* The handles that the library gave for the parts must be given back. */
static struct layout take_part(const struct recipe *recipe, int64_t index) {
    word type = handle_at(recipe->types, (size_t)index);
    struct layout part = layout_of(type);
    if (!is_basic(envelope_of(type).combiner))
        mpi.Type_free(recipe->types + (size_t)index * mpi.handle_size);
    return part;
}

static struct layout follow(const struct recipe *recipe) {
    struct layout layout = { 0 };
    for (int64_t index = 0; index < recipe->type_count; index++) {
        struct layout part = take_part(recipe, index);
        if (recipe->combiner == DUP || recipe->combiner == RESIZED)
            return part;
        if (recipe->combiner == SUBARRAY || recipe->combiner == DARRAY)
            return array_of(recipe, part);
        if (recipe->combiner == CONTIGUOUS)
            add_copies(&layout, &part, 0, recipe->numbers[0]);
        else if (recipe->combiner == STRUCT || recipe->combiner == STRUCT_INTEGER)
            add_run(&layout, recipe, index, &part);
        else
            for (int64_t i = 0; i < recipe->numbers[0] && !layout.has_failed; i++)
                add_run(&layout, recipe, i, &part);
        free(part.blocks);
    }
    return layout;
}

struct layout layout_of(word type) {
    struct recipe recipe = envelope_of(type);
    struct layout layout = { 0 };
    int64_t size = 0;
    mpi.Type_size_x(type, &size);
    if (is_basic(recipe.combiner))
        add_block(&layout, 0, size);
    else if (read_contents(type, &recipe))
        layout = follow(&recipe);
    free(recipe.numbers);
    free(recipe.types);
    mpi.Type_get_extent_x(type, &(int64_t){ 0 }, &layout.extent);
    layout.has_failed |= layout.size != size;
    return layout;
}
