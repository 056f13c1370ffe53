/* big_heap BLOCKS tree|shuffled: builds a heap of 36 bytes for each block, a tenth of them leaked,
 * and says "ready". For each line of input it then prints the longest time since the last one, in
 * milliseconds, that it was kept from running. Meanwhile it writes to its blocks.
 *
 * A tree lies in the order of its making. Shuffled blocks form one list in a random order, and each
 * also points to a random other, so that no edge is short or in the cache. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct node {
    struct node *links[2];
    long visits;
};

struct node *g_root;

static size_t below(size_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return (state >> 20) % limit;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static __attribute__((noinline)) void build(size_t blocks, int shuffled)
{
    struct node **nodes = malloc(blocks * sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < blocks; i++) {
        struct node *node = calloc(1, sizeof *node + (i % 4 == 0 ? 16 : 0));
        __asm__ volatile("" : : "r"(node) : "memory");
        if (i % 10 != 5)
            nodes[count++] = node;
    }
    for (size_t i = 1; shuffled && i < count; i++) {
        struct node *moved = nodes[i];
        size_t other = below(i + 1);
        nodes[i] = nodes[other];
        nodes[other] = moved;
    }
    for (size_t i = 1; i < count; i++) {
        if (shuffled)
            *nodes[i - 1] = (struct node){{nodes[i], nodes[below(i)]}, 0};
        else
            nodes[(i - 1) / 2]->links[i % 2] = nodes[i];
    }
    g_root = nodes[0];
    free(nodes);
}

int main(int argc, char **argv)
{
    build(strtoul(argv[1], NULL, 10), strcmp(argv[2], "shuffled") == 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    struct node *node = g_root;
    for (double last = now_ms(), longest = 0;;) {
        for (int i = 0; i < 10; i++) {
            node->visits++;
            node = node->links[below(2)] ?: g_root;
        }
        char line[16];
        int asked = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1);
        double now = now_ms();
        longest = now - last > longest ? now - last : longest;
        last = now;
        if (asked == 0)
            continue;
        if (asked < 0 || fgets(line, sizeof line, stdin) == NULL)
            return asked < 0;
        printf("%.1f\n", longest);
        longest = 0;
    }
}
