// mark tree|graph|list|bytes MIB
// Builds MIB of live blocks of one shape and asks for five cycles, whose pauses under
// barrier=none give the mark rate. Prints the rate of a plain read of the same blocks, in the
// order of their links.
// flags: -ldl -O3 -fno-strict-aliasing
#include "case.h"

enum { CYCLES = 5 };

// A byte short of its slot, which has room for a pointer past the end.
struct __attribute__((packed)) node {
    struct node *left, *right;
    char filling[47];
};

static struct node *volatile root;

static void link_nodes(struct node **nodes, size_t count, const char *shape)
{
    bool is_list = strcmp(shape, "list") == 0;
    if (strcmp(shape, "graph") == 0) {
        for (size_t i = count - 1; i > 0; i--) {
            struct node **other = &nodes[hash(i) % i], *taken = *other;
            *other = nodes[i];
            nodes[i] = taken;
        }
    }
    for (size_t i = 1; i < count; i++) {
        if (is_list)
            nodes[i - 1]->left = nodes[i];
        else if (i % 2)
            nodes[(i - 1) / 2]->left = nodes[i];
        else
            nodes[(i - 1) / 2]->right = nodes[i];
    }
    root = nodes[0];
}

static double read_gb_per_s(struct node **nodes, size_t count, size_t slot_bytes)
{
    uint64_t sum = 0;
    double start_ms = now_ms();
    for (size_t i = 0; i < count; i++)
        for (size_t word = 0; word < slot_bytes / 8; word++)
            sum += ((const uint64_t *)(uintptr_t)nodes[i])[word];
    escape((void *)sum);
    return (double)(count * slot_bytes) / (now_ms() - start_ms) / 1e6;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    size_t slot_bytes = strcmp(argv[1], "bytes") == 0 ? 64 * KIB : sizeof(struct node) + 1;
    size_t count = strtoul(argv[2], NULL, 10) * MIB / slot_bytes;
    struct node **nodes =
        map_anonymous(count * sizeof(void *), PROT_READ | PROT_WRITE, MAP_PRIVATE);
    for (size_t i = 0; i < count; i++) {
        nodes[i] = memset(allocate(slot_bytes - 1), 'x', slot_bytes - 1);
        nodes[i]->left = nodes[i]->right = NULL;
    }
    link_nodes(nodes, count, argv[1]);
    double read_rate = read_gb_per_s(nodes, count, slot_bytes);
    CHECK(munmap(nodes, count * sizeof(void *)) == 0);

    int (*collect)(void) = dlsym(RTLD_DEFAULT, "gleaner_collect");
    CHECK(collect != NULL);
    for (int i = 0; i < CYCLES; i++)
        collect();
    printf("{\"read_gb_per_s\": %.2f}\n", read_rate);
}
