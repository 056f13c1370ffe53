// survive MIB [hide]
// Leaks MIB while it keeps replacing and checking some canaries. It accepts NULL with ENOMEM,
// and prints how often it got that. It maps nothing and starts no thread, so every such call is
// the collector's. With `hide`, it comes back much later for some of what it seemed to leak,
// and waits for three cycles on the way, which could otherwise outlast it.
// flags: -fno-builtin
#include "case.h"
#include "preload/api/gleaner.h"

enum { TABLES = 32, SLOTS = 16, HIDDEN = 64, HIDING_INTERVAL = 8 };
static size_t refusals;

static void *try_allocate(size_t size)
{
    errno = 0;
    void *block = calloc(1, size);
    CHECK(block != NULL || errno == ENOMEM);
    refusals += block == NULL;
    return block;
}

static NOINLINE void trade_hidden(void *block, size_t id)
{
    static struct {
        void *volatile block;
        size_t id;
    } hidden[HIDDEN];
    static size_t turn;
    size_t i = turn++ % HIDDEN;
    if (turn > HIDDEN) {
        CHECK(canary_intact(invert(hidden[i].block), hidden[i].id));
        free(invert(hidden[i].block));
    }
    hidden[i].block = invert(block);
    hidden[i].id = id;
}

int main(int argc, char **argv)
{
    static void **tables[TABLES];
    int zero = open("/dev/zero", O_RDONLY);
    CHECK(argc >= 2 && zero >= 0);
    size_t goal = strtoul(argv[1], NULL, 10) * MIB;
    for (size_t turn = 0, bytes = 0, thirds = 1; bytes < goal; turn++) {
        size_t id = hash(turn) % SLOTS;
        void ***table = &tables[turn % TABLES];
        bytes += canary_size(id);
        if (argc > 2 && bytes >= goal / 3 * thirds) {
            gleaner_collect();
            thirds++;
        }
        if (*table == NULL && (*table = try_allocate(2 * PAGE)) == NULL)
            continue;
        if (turn % 61 == 0)
            CHECK(read(zero, *table + SLOTS, PAGE) == PAGE);
        CHECK((*table)[id] == NULL || canary_intact((*table)[id], id));
        if (argc > 2 && turn % HIDING_INTERVAL == 0 && (*table)[id])
            trade_hidden((*table)[id], id);
        void *block = try_allocate(canary_size(id));
        (*table)[id] = block ? canary_fill(block, id) : NULL;
    }
    char text[32];
    CHECK(write(STDOUT_FILENO, text, snprintf(text, sizeof text, "%zu\n", refusals)) > 0);
}
