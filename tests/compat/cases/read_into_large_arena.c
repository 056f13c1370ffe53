// Reads into a large mapping and a large static array that also hold pointers, as CPython does
// into its arenas. Such roots may be behind the barrier too.
#include "case.h"

enum { ARENA_BYTES = 16 * MIB, CHUNK = 16 * PAGE };
static _Alignas(void *) char data[ARENA_BYTES];
static char *arena;
static int file;

static void read_somewhere(char *base)
{
    static uint64_t turn;
    char *buffer = base + hash(turn++) % (ARENA_BYTES / CHUNK) * CHUNK + sizeof(void *);
    size_t length = CHUNK - sizeof(void *);
    CHECK(pread(file, buffer, length, 0) == (ssize_t)length && is_filled(buffer, 'f', length));
}

static void read_into_both(void)
{
    read_somewhere(arena);
    read_somewhere(data);
    usleep(200);
}

int main(void)
{
    file = memfd_create("data", 0);
    CHECK(write(file, memset(allocate(CHUNK), 'f', CHUNK), CHUNK) == CHUNK);
    arena = map_anonymous(ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    for (size_t at = 0; at < ARENA_BYTES; at += CHUNK) {
        plant_canaries((void **)(arena + at), 1);
        plant_canaries((void **)(data + at), 1);
    }
    REPEAT_WHILE_CHURNING(read_into_both);
    for (size_t at = 0; at < ARENA_BYTES; at += CHUNK) {
        check_canaries((void **)(arena + at), 1);
        check_canaries((void **)(data + at), 1);
    }
}
