// Pointers that the kernel moves into a registered buffer while cycles run. It writes through
// pinned pages, so no fault tells of it.
#include "ring.h"
#include <sys/uio.h>

enum { CYCLES = 25, SLOTS = BLOCK_BYTES / sizeof(void *) };

static void **slots;
static volatile int finished;

static void in_heap(void)
{
    slots = allocate_zeroed(BLOCK_BYTES);
}

static void in_mapping(void)
{
    char *pages = map_anonymous(2 * MIB, PROT_NONE, MAP_PRIVATE); // too wide for a stack's guard
    slots = (void **)(pages + MIB);
    CHECK(mprotect(slots, BLOCK_BYTES, PROT_READ | PROT_WRITE) == 0);
}

static struct ballast_node *last_node(void)
{
    struct ballast_node *node = ballast;
    while (node->next)
        node = node->next;
    return node;
}

static NOINLINE void load_cargo(void)
{
    void **cargo = last_node()->cargo = allocate_zeroed(BLOCK_BYTES);
    for (size_t i = 0; i < SLOTS; i++)
        cargo[i] = canary_new(0);
}

// From the end of a list, which marking reaches last, and by a file, of which there is no record.
static NOINLINE void move_cargo(int file, size_t slot)
{
    void **cargo = last_node()->cargo;
    CHECK(pwrite(file, &cargo[slot], sizeof *cargo, 0) == sizeof *cargo);
    submit((struct io_uring_sqe){.opcode = IORING_OP_READ_FIXED,
                                 .fd = file,
                                 .addr = (uintptr_t)&slots[slot],
                                 .len = sizeof *slots},
           false);
    CHECK(next_completion().res == sizeof *slots);
    cargo[slot] = NULL;
}

static void *fill(void *unused)
{
    int file = memfd_create("cargo", 0);
    for (size_t slot = 0; slot < SLOTS && !finished; slot++) {
        move_cargo(file, slot);
        scrub();
    }
    return NULL;
}

// Nothing is leaked, so whatever is reclaimed was live.
static void run(const struct holder *holder)
{
    open_ring();
    holder->open();
    struct iovec buffer = {slots, BLOCK_BYTES};
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &buffer, 1) == 0);
    ballast_build();
    load_cargo();
    scrub();
    pthread_t thread = start_thread(fill, NULL);
    for (int cycles = 0; cycles < CYCLES; cycles++)
        CHECK(gleaner_collect() == GLEANER_OK && figures().reclaimed_blocks == 0);
    increment(&finished);
    join_thread(thread);
}

static const struct holder holders[] = {{"heap", in_heap}, {"mapping", in_mapping}};

int main(int argc, char **argv)
{
    return run_named(argv, holders, COUNT(holders), run);
}
