// A doubly linked list that keeps one word a node: the XOR of its two neighbours.
#include "case.h"

enum { NODES = 100000 };

struct node {
    uintptr_t neighbours;
    size_t serial;
};

static struct node *head;

static NOINLINE void build(void)
{
    for (size_t i = NODES; i-- > 0;) {
        struct node *node = allocate(sizeof *node);
        *node = (struct node){(uintptr_t)head, i};
        if (head)
            head->neighbours ^= (uintptr_t)node;
        head = node;
    }
}

int main(void)
{
    build();
    scrub();
    churn(LEAK_BYTES);
    size_t count = 0;
    for (struct node *before = NULL, *node = head; node; count++) {
        CHECK(node->serial == count);
        struct node *next = (struct node *)(node->neighbours ^ (uintptr_t)before);
        before = node;
        node = next;
    }
    CHECK(count == NODES);
}
