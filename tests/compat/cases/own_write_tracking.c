// Tracks writes to a heap block and a mapping with mprotect and SIGSEGV, as emulators and other
// collectors do. It must see exactly one fault for each page that it protected and then wrote.
#include "case.h"

enum { TABLE_BYTES = CARGO_SLOTS * sizeof(void *), TABLE_PAGES = TABLE_BYTES / PAGE };
static void **tables[2], **current;
static volatile int faults;

static void unprotect(int number, siginfo_t *info, void *context)
{
    uintptr_t address = (uintptr_t)info->si_addr;
    CHECK(info->si_code == SEGV_ACCERR && address - (uintptr_t)current < TABLE_BYTES);
    CHECK(mprotect((void *)(address & -PAGE), PAGE, PROT_READ | PROT_WRITE) == 0);
    faults++;
}

static void move_to_other_table(void)
{
    void **previous = current;
    current = tables[previous == tables[0]];
    faults = 0;
    CHECK(mprotect(current, TABLE_BYTES, PROT_READ) == 0);
    usleep(1000);
    memcpy(escape(current), previous, TABLE_BYTES);
    explicit_bzero(previous, TABLE_BYTES);
    cargo_trade(current);
    CHECK(faults == TABLE_PAGES);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
    tables[0] = current = aligned_alloc(PAGE, TABLE_BYTES);
    tables[1] = map_anonymous(TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    cargo_load(current);
    REPEAT_WHILE_CHURNING(move_to_other_table);
    cargo_check(current);
}
