/* list plain|xor [keep|kill|exec]: builds a doubly linked list, waits for cycles, and frees it, or
 * with `keep` only reads it.
 * An XOR-linked list shows a collector only its two ends. */
// flags: -fno-builtin
#include "preload/api/gleaner.h"

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NODES = 5000, CYCLES = 4, MOST_ROUNDS = 4000, GARBAGE_BLOCKS = 200 };

struct node {
    uintptr_t link; /* the next node, XORed with the previous one in an XOR-linked list */
    char payload[56];
};

static struct node *volatile head;
static void *volatile garbage;

static void build(uintptr_t mask)
{
    struct node *tail = NULL;
    for (int i = 0; i < NODES; i++) {
        struct node *node = calloc(1, sizeof(*node));
        if (node == NULL)
            abort();
        node->link = (uintptr_t)tail & mask;
        if (tail != NULL)
            tail->link ^= (uintptr_t)node;
        else
            head = node;
        tail = node;
    }
}

static uint64_t cycles(void)
{
    struct gleaner_figures figures;
    gleaner_stats(&figures);
    return figures.cycles;
}

static void make_garbage(void)
{
    uint64_t enough = cycles() + CYCLES;
    for (int round = 0; round < MOST_ROUNDS && cycles() < enough; round++) {
        for (int i = 0; i < GARBAGE_BLOCKS; i++)
            garbage = malloc(1000);
        usleep(5000);
    }
}

static int walk(uintptr_t mask, bool freeing)
{
    int count = 0;
    for (uintptr_t previous = 0, at = (uintptr_t)head; at != 0; count++) {
        uintptr_t next = ((struct node *)at)->link ^ (previous & mask);
        previous = at;
        if (freeing)
            free((void *)at);
        at = next;
    }
    return count;
}

int main(int argc, char **argv)
{
    uintptr_t mask = argc > 1 && strcmp(argv[1], "xor") == 0 ? UINTPTR_MAX : 0;
    build(mask);
    make_garbage();
    bool keep = argc > 2 && strcmp(argv[2], "keep") == 0;
    int count = walk(mask, !keep);
    if (argc > 2 && !keep) {
        make_garbage();
        if (strcmp(argv[2], "exec") == 0 && gleaner_collect() == GLEANER_OK)
            execl(argv[0], argv[0], "plain", NULL);
        raise(SIGKILL);
    }
    return count == NODES ? EXIT_SUCCESS : EXIT_FAILURE;
}
