// Keeps pointers at unaligned offsets in packed records, as bytecode with inline
// operands and MySQL's in-memory row format for blobs do.
#include "case.h"

struct __attribute__((packed)) record {
    char opcode;
    void *operand;
};

static struct record *records;

static NOINLINE void plant(void)
{
    records = allocate(CANARIES * sizeof *records);
    for (size_t i = 0; i < CANARIES; i++)
        records[i] = (struct record){'x', stow(canary_new(i))};
}

int main(void)
{
    plant();
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < CANARIES; i++)
        CHECK_KEPT(canary_intact(unstow(records[i].operand), i));
}
