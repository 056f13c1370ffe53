/* The server that docs/hunting.md investigates. It takes the number of requests to serve before it
 * exits, or else serves a batch for each line of its input. It has two faults. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 100000, MALFORMED_EVERY = 50 };

struct order {
    char *customer;
    long quantity;
};

struct receipt {
    struct receipt *older;
    char text[100];
};

struct ledger {
    struct receipt *newest;
};

struct ledger *g_ledger;

static void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (block == NULL)
        abort();
    return block;
}

static struct order *parse_order(const char *request)
{
    struct order *order = xmalloc(sizeof *order); /* the order */
    order->customer = strndup(request, strcspn(request, " "));
    order->quantity = strtol(request + strlen(order->customer), NULL, 10);
    if (order->quantity <= 0)
        return NULL;
    return order;
}

static void remember(const struct order *order)
{
    struct receipt *receipt = xmalloc(sizeof *receipt); /* the receipt */
    snprintf(receipt->text, sizeof receipt->text, "%s: %ld", order->customer, order->quantity);
    receipt->older = g_ledger->newest;
    g_ledger->newest = receipt;
}

static void serve(long requests)
{
    for (long i = 0; i < requests; i++) {
        char request[64];
        snprintf(request, sizeof request, "customer-%06ld %ld", i, (i + 1) % MALFORMED_EVERY);
        struct order *order = parse_order(request);
        if (order == NULL)
            continue;
        remember(order);
        free(order->customer);
        free(order);
    }
}

int main(int argc, char **argv)
{
    g_ledger = xmalloc(sizeof *g_ledger);
    g_ledger->newest = NULL;
    if (argc > 1) {
        serve(strtol(argv[1], NULL, 10));
        return 0;
    }
    puts("ready");
    for (char line[16]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin) != NULL;) {
        serve(BATCH);
        puts("served");
    }
    return 0;
}
