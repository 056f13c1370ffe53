/* Leaks nothing, but keeps moving the only pointers to its blocks between many small mappings. */
#include "case.h"
#include "preload/api/gleaner.h"

enum { MAPPINGS = 1000, BLOCK_BYTES = 140000, CYCLES = 30 };

static void *volatile *slots[MAPPINGS];
static volatile int done;

static void *swap(void *unused)
{
    for (size_t turn = 0; !done; turn += 2) {
        void *volatile *one = slots[hash(turn) % MAPPINGS];
        void *volatile *other = slots[hash(turn + 1) % MAPPINGS];
        void *block = *one;
        *one = *other;
        *other = block;
    }
    return unused;
}

int main(void)
{
    for (size_t i = 0; i < MAPPINGS; i++) {
        char *pages = map_anonymous(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
        slots[i] = (void *volatile *)pages;
        *slots[i] = memset(allocate(BLOCK_BYTES), 1, PAGE);
    }
    pthread_t thread = start_thread(swap, NULL);
    for (int i = 0; i < CYCLES; i++)
        gleaner_collect();
    done = 1;
    join_thread(thread);
}
