// Keeps reversing a singly linked list of a million nodes in place, as Lisp
// interpreters and users of GLib's GSList do.
#include "case.h"

enum { NODES = 1000000 };

static struct cell {
    struct cell *next;
    size_t value;
} * head;

static void reverse(void)
{
    struct cell *reversed = NULL;
    size_t count = 0, sum = 0;
    while (head) {
        struct cell *cell = head;
        CHECK(cell->value < NODES && ++count <= NODES);
        sum += cell->value;
        head = cell->next;
        cell->next = reversed;
        reversed = cell;
    }
    head = reversed;
    CHECK(count == NODES && sum == (size_t)NODES * (NODES - 1) / 2);
}

int main(void)
{
    for (size_t i = 0; i < NODES; i++) {
        struct cell *cell = allocate(sizeof *cell);
        *cell = (struct cell){head, i};
        head = cell;
    }
    REPEAT_WHILE_CHURNING(reverse);
    reverse();
}
