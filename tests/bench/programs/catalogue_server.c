// catalogue_server PORT
// Answers "QUOTE article-N COUNT" with a line of JSON, from a hash table, on one connection at a
// time. It frees its strings, but forgets the 1 KiB context of each request.
#include "catalogue.h"

enum { BUCKETS = 1 << 16 };

struct article {
    struct article *next;
    char *name, *description;
    unsigned price;
};

struct context {
    const struct article *article;
    size_t serial;
    char line[LONGEST_LINE];
    char log[KIB - LONGEST_LINE - 16];
};

_Static_assert(sizeof(struct context) == KIB, "the benchmark counts a KiB for each request");

static struct article **table;

static struct article **bucket_of(const char *name)
{
    uint64_t sum = 0;
    while (*name)
        sum = sum * 31 + (unsigned char)*name++;
    return &table[hash(sum) % BUCKETS];
}

static void fill_table(void)
{
    table = allocate_zeroed(BUCKETS * sizeof *table);
    for (unsigned i = 0; i < ARTICLES; i++) {
        struct article *article = allocate(sizeof *article);
        CHECK(asprintf(&article->name, "article-%u", i) > 0);
        CHECK(asprintf(&article->description, "lot %016lx, shelf %u", hash(i), i % 97) > 0);
        article->price = price_of(i);
        article->next = *bucket_of(article->name);
        *bucket_of(article->name) = article;
    }
}

static const struct article *look_up(const char *name)
{
    const struct article *article = *bucket_of(name);
    while (article && strcmp(article->name, name) != 0)
        article = article->next;
    return article;
}

static void answer(int link, const char *line)
{
    static size_t requests;
    struct context *context = allocate_zeroed(sizeof *context);
    context->serial = requests++;
    snprintf(context->line, sizeof context->line, "%s", line);

    char *name, *reply;
    unsigned count;
    CHECK(sscanf(context->line, "QUOTE %ms %u", &name, &count) == 2);
    const struct article *article = context->article = look_up(name);
    CHECK(article != NULL);
    int length = asprintf(&reply, "{\"total\": %u, \"name\": \"%s\", \"description\": \"%s\"}\n",
                          count * article->price, name, article->description);
    CHECK(length > 0);
    snprintf(context->log, sizeof context->log, "request %zu: %s", context->serial, reply);
    CHECK(write(link, reply, length) == length);
    free(reply);
    free(name);
}

static void *serve(void *listener)
{
    for (;;) {
        int link = accept(*(int *)listener, NULL, NULL);
        CHECK(link >= 0);
        send_at_once(link);
        for (char line[LONGEST_LINE]; read_line(link, line);)
            answer(link, line);
        CHECK(close(link) == 0);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    fill_table();
    struct sockaddr_in address = loopback(argv[1]);
    static int listener;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    mask_signal(SIG_BLOCK, SIGTERM);
    CHECK(listen(listener, SOMAXCONN) == 0);
    start_thread(serve, &listener);

    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    CHECK(sigwaitinfo(&stop, NULL) == SIGTERM);
}
