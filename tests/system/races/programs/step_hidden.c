// Calls on a block that was hidden, like its neighbours, until just before. See stepper.h.
// A trial is named CALL-SIZE-STATE.
#include "stepper.h"

#define SMALL ((size_t)900)
#define LARGE (160 * KIB)
enum { MOST_BLOCKS = 60, CHOSEN = 1, CYCLES_TO_SETTLE = 8 };

static const struct deed {
    const char *name;
    void (*function)(void);
    size_t eighths; // the new size, against the old
} deeds[] =
    {
        {"free", (void (*)(void))free, 0},
        {"shrink", (void (*)(void))realloc, 7},
        {"move", (void (*)(void))realloc, 24},
        {"measure", (void (*)(void))malloc_usable_size, 0},
},
  *deed;

// The small blocks nearly fill a span.
static const struct layout {
    const char *name;
    size_t size, count;
} layouts[] = {{"small", SMALL, MOST_BLOCKS}, {"large", LARGE, 3}}, *layout;

// The cycles during the call go on from there.
static const struct state {
    const char *name;
    int cycles;
    bool pinned; // by a visible neighbour, until the call
} states[] =
    {
        {"unjudged", 0, false}, {"condemned", 1, true}, {"evicted", 1, false},
        {"shrunk", 2, false},   {"dormant", 4, false},
},
  *state;

static void *volatile hidden[MOST_BLOCKS], *volatile pin;
static void *volatile bystanders[4 * MOST_BLOCKS];
static size_t bytes_before;

static int byte_of(size_t index)
{
    return 0x80 + (int)index;
}

static size_t new_size(void)
{
    return layout->size / 8 * deed->eighths;
}

static NOINLINE void hide_blocks(void)
{
    for (size_t i = 0; i < layout->count; i++)
        hidden[i] = invert(memset(allocate(layout->size), byte_of(i), layout->size));
    pin = state->pinned ? invert(hidden[layout->count - 1]) : NULL;
    malloc_trim(0); // cached slots would keep the span in memory
}

static struct call prepare(void)
{
    bytes_before = allocated_bytes();
    size_t evicted = figures().reclaimed_blocks;
    hide_blocks();
    for (int i = 0; i < state->cycles; i++) {
        scrub();
        complete_cycle();
    }
    evicted = figures().reclaimed_blocks - evicted;
    CHECK(evicted == (state->cycles && !state->pinned ? layout->count : 0));
    pin = NULL;
    return (struct call){deed->function, hidden[CHOSEN], new_size(), 0};
}

// Their spans take over any descriptor that the cycles have freed under the call.
static void add_bystanders(void)
{
    for (size_t i = 0; i < 4 * layout->count; i++)
        bystanders[i] = memset(allocate(layout->size), byte_of(MOST_BLOCKS), layout->size);
    malloc_trim(0);
}

static void check_and_free(void *block, size_t index, size_t size)
{
    CHECK(malloc_usable_size(block) >= size && is_filled(block, byte_of(index), size));
    free(block);
}

static void check(void *result)
{
    // First, since allocating may repair the state of a slot that was freed by mistake.
    for (size_t i = 0; i < COUNT(bystanders) && bystanders[i]; i++)
        CHECK(malloc_usable_size(bystanders[i]) >= layout->size);
    check_single_owners(layout->size);
    if (new_size()) {
        CHECK(malloc_usable_size(result) >= new_size());
        check_single_owners(new_size());
        check_and_free(result, CHOSEN, new_size() < layout->size ? new_size() : layout->size);
    } else if (deed->function != (void (*)(void))free) {
        CHECK((size_t)result >= layout->size);
        CHECK((size_t)result == malloc_usable_size(invert(hidden[CHOSEN])));
        check_and_free(invert(hidden[CHOSEN]), CHOSEN, layout->size);
    }
    for (size_t i = 0; i < layout->count; i++)
        if (i != CHOSEN)
            check_and_free(invert(hidden[i]), i, layout->size);
    for (size_t i = 0; i < COUNT(bystanders) && bystanders[i]; i++)
        check_and_free(bystanders[i], MOST_BLOCKS, layout->size);
}

// The span's slots come back into use, each once.
static void settle(void)
{
    int cycles = 0;
    do {
        CHECK(cycles++ < CYCLES_TO_SETTLE);
        complete_cycle();
    } while (allocated_bytes() != bytes_before);
    check_single_owners(layout->size);
}

int main(int argc, char **argv)
{
    for (deed = deeds; deed < deeds + COUNT(deeds); deed++) {
        for (layout = layouts; layout < layouts + COUNT(layouts); layout++) {
            for (state = states; state < states + COUNT(states); state++) {
                char name[64];
                snprintf(name, sizeof name, "%s-%s-%s", deed->name, layout->name, state->name);
                if (state->pinned && layout->size == LARGE)
                    continue; // it has its span to itself
                if (argc == 1)
                    puts(name);
                else if (argc == 4 && strcmp(argv[1], name) == 0)
                    step_through((struct trial){prepare, add_bystanders, check, settle, true},
                                 argv + 2);
            }
        }
    }
    return argc == 1 ? 0 : 2;
}
