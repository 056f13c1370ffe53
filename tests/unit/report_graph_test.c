/* The analyses of a marked heap, against plain searches of the same graph. */
#include "scan/heap/cache.h"
#include "scan/report/graph.h"
#include "scan/report/heap_graph.h"
#include "scan/report/holders.h"
#include "scan/report/leaks.h"

#include <check.h>
#include <stdlib.h>

enum { NODES = 40, LINKS = 3, FAR = 1000, LONG_CHAIN = 300000 };

struct node {
    struct node *links[LINKS];
};

/* Each test has a process, and so a heap, of its own. */
static struct gl_heap heap;
static struct gl_cache *cache;
static struct gl_groups groups, uses;

static struct node *nodes[NODES];  /* node i has stack i + 1 */
static int distance[NODES][NODES]; /* in links, at least one */

static struct root_word {
    struct gl_root root;
    struct node *target;
} root_words[NODES];
static size_t root_count;

static void set_up(void)
{
    gl_heap_init(&heap);
    cache = gl_cache_create(&heap, 0);
}

static const struct gl_block_graph *graph(void)
{
    static struct gl_heap_graph own;
    ck_assert(gl_heap_graph_init(&own, &heap, NULL));
    return &own.graph;
}

static struct gl_slot slot_of(const struct node *node)
{
    return gl_graph_slot(&heap, (uintptr_t)node);
}

static struct node *new_node(uint32_t stack, uint8_t mark, struct node *link)
{
    struct gl_cached slot = gl_cache_take(&heap, cache, gl_class_of(sizeof(struct node)));
    struct node *node = gl_cached_hand_out(&heap, slot);
    *node = (struct node){{link}};
    gl_graph_set_mark(&heap, slot_of(node), mark);
    struct gl_sample sample = gl_sample_for(slot_of(node), sizeof *node);
    sample.stack = stack & 0xfffff;
    if (stack != GL_NO_STACK && !gl_heap_add_sample(&heap, slot_of(node), sample))
        ck_abort_msg("no memory for a note");
    return node;
}

/* Sparse enough for several components, and dense enough for cycles. */
static void make_random_graph(unsigned seed)
{
    srandom(seed);
    for (uint32_t i = 0; i < NODES; i++)
        nodes[i] = new_node(i + 1, GL_UNMARKED, NULL);
    for (int from = 0; from < NODES; from++) {
        for (int to = 0; to < NODES; to++)
            distance[from][to] = FAR;
        for (long link = random() % (LINKS + 1); link-- > 0;) {
            long to = random() % 8 ? (from + NODES + random() % 5 - 2) % NODES : random() % NODES;
            nodes[from]->links[link] = nodes[to];
            distance[from][to] = 1;
        }
    }
    for (int via = 0; via < NODES; via++)
        for (int from = 0; from < NODES; from++)
            for (int to = 0; to < NODES; to++)
                if (distance[from][via] + distance[via][to] < distance[from][to])
                    distance[from][to] = distance[from][via] + distance[via][to];
}

static enum gl_leak_kind kind_by_definition(int node)
{
    enum gl_leak_kind kind = GL_LEAK_DIRECT;
    for (int other = 0; other < NODES; other++) {
        if (other == node || distance[other][node] == FAR)
            continue;
        if (distance[node][other] == FAR)
            return GL_LEAK_INDIRECT;
        if (other < node) /* the first stack of a cycle is its root */
            return GL_LEAK_INDIRECT;
        kind = GL_LEAK_CYCLE;
    }
    return kind;
}

static struct gl_amount amount_of(struct gl_group_key key)
{
    const struct gl_group *group = gl_groups_find(&groups, key);
    return group ? group->amount : (struct gl_amount){0};
}

START_TEST(kinds_and_owners_follow_their_definitions)
{
    make_random_graph((unsigned)_i);
    struct gl_amount live = {0};
    ck_assert(gl_leaks_find(graph(), &uses, &groups, &live));
    ck_assert_uint_eq(groups.list.count, NODES);
    for (size_t i = 0; i < NODES; i++) {
        const struct gl_group *group = gl_groups_at(&groups, i);
        int node = (int)group->key.stack - 1, owner = (int)group->key.owner - 1;
        ck_assert_uint_eq(group->amount.bytes, sizeof(struct node));
        ck_assert_uint_eq(group->key.kind, kind_by_definition(node));
        if (group->key.kind == GL_LEAK_INDIRECT)
            ck_assert(distance[owner][node] < FAR && kind_by_definition(owner) != GL_LEAK_INDIRECT);
        ck_assert_int_eq((group->flags & GL_FIGURE_ON_CYCLE) != 0,
                         owner >= 0 && distance[node][owner] < FAR);
    }
}
END_TEST

START_TEST(live_and_freed_blocks_are_no_leaks)
{
    struct node *live_node = new_node(1, GL_MARKED, NULL);
    struct node *leak = new_node(2, GL_UNMARKED, live_node);
    struct node *freed = new_node(GL_NO_STACK, GL_UNMARKED, leak);
    leak->links[1] = freed;
    gl_cache_give(&heap, cache, slot_of(freed));

    struct gl_amount live = {0};
    ck_assert(gl_leaks_find(graph(), &uses, &groups, &live));
    ck_assert(live.blocks == 1 && live.bytes == sizeof(struct node));
    ck_assert_uint_eq(gl_groups_total(&groups).amount.blocks, 1);
    ck_assert_uint_eq(amount_of((struct gl_group_key){.stack = 2}).blocks, 1);
}
END_TEST

/* leak -> used -> held <- other leak, and a ring of a used block and its partner. */
START_TEST(what_a_stack_in_use_reaches_is_excused)
{
    enum { LEAK = 1, USED, HELD };
    struct node *leak = new_node(LEAK, GL_UNMARKED, NULL),
                *held = new_node(HELD, GL_UNMARKED, NULL);
    leak->links[0] = new_node(USED, GL_UNMARKED, held);
    new_node(LEAK, GL_UNMARKED, held);
    struct node *partner = new_node(HELD, GL_UNMARKED, NULL);
    partner->links[0] = new_node(USED, GL_UNMARKED, partner);
    struct gl_slot used = slot_of(partner->links[0]);
    gl_groups_count(&uses, used, gl_slot_sample(used), 0, GL_NO_STACK);
    struct gl_slot nameless = slot_of(new_node(GL_NO_STACK, GL_UNMARKED, NULL));
    gl_groups_count(&uses, nameless, NULL, 0, GL_NO_STACK);

    ck_assert(gl_leaks_find(graph(), &uses, &groups, &(struct gl_amount){0}));
    ck_assert_uint_eq(gl_groups_total(&groups).amount.blocks, 7);
    ck_assert_uint_eq(amount_of((struct gl_group_key){0, HELD, USED, GL_LEAK_INDIRECT}).blocks, 2);
    ck_assert_uint_eq(gl_leaks_unexcused(&groups, &uses).blocks, 3);
}
END_TEST

START_TEST(a_long_ring_is_one_cycle)
{
    struct node *first = new_node(1, GL_UNMARKED, NULL), *last = first;
    for (int i = 1; i < LONG_CHAIN; i++)
        last = new_node(1, GL_UNMARKED, last);
    first->links[0] = last;
    first->links[1] = new_node(2, GL_UNMARKED, NULL);

    ck_assert(gl_leaks_find(graph(), &uses, &groups, &(struct gl_amount){0}));
    ck_assert_uint_eq(amount_of((struct gl_group_key){0, 1, 1, GL_LEAK_CYCLE}).blocks, LONG_CHAIN);
    ck_assert_uint_eq(amount_of((struct gl_group_key){0, 2, 1, GL_LEAK_INDIRECT}).blocks, 1);
}
END_TEST

static uintptr_t add_root(enum gl_root_kind kind, struct node *target)
{
    root_words[root_count] = (struct root_word){{.kind = kind}, target};
    return (uintptr_t)&root_words[root_count++].target;
}

static void visit_roots(void *unused, gl_root_visitor *visit, void *context)
{
    (void)unused;
    for (struct root_word *word = root_words; word < root_words + root_count; word++)
        visit(context, &word->root, (uintptr_t)&word->target, (uintptr_t)word->target);
}

static struct gl_path path_to(uint32_t stack)
{
    static struct gl_holders holders;
    if (!holders.graph)
        ck_assert(gl_holders_find(&holders, graph(), visit_roots, NULL, &groups));
    const struct gl_group *site = gl_groups_find(&groups, (struct gl_group_key){.stack = stack});
    ck_assert_ptr_nonnull(site);
    struct gl_path path;
    gl_holders_path(&holders, site, &path);
    return path;
}

START_TEST(paths_are_real_and_shortest)
{
    make_random_graph((unsigned)_i);
    uintptr_t at = add_root(GL_ROOT_DATA, nodes[0]);
    distance[0][0] = 0;
    size_t reachable = 0;
    for (int node = 0; node < NODES; node++) {
        reachable += distance[0][node] < FAR;
        gl_graph_set_mark(&heap, slot_of(nodes[node]), distance[0][node] < FAR);
    }
    for (uint32_t node = 0; node < NODES; node++) {
        if (distance[0][node] == FAR)
            continue;
        struct gl_path path = path_to(node + 1);
        ck_assert(path.at == at && path.step_count == (size_t)distance[0][node]);
        for (size_t i = 0; i < path.step_count; i++) {
            uint32_t next = i + 1 < path.step_count ? path.steps[i + 1].stack - 1 : node;
            ck_assert_int_eq(distance[path.steps[i].stack - 1][next], 1);
        }
    }
    ck_assert_uint_eq(gl_groups_total(&groups).amount.blocks, reachable);
}
END_TEST

START_TEST(a_global_outranks_the_kernel_and_that_a_stack)
{
    struct node *cached = new_node(1, GL_MARKED, NULL), *connection = new_node(2, GL_MARKED, NULL);
    add_root(GL_ROOT_STACK, cached);
    add_root(GL_ROOT_STACK, connection);
    add_root(GL_ROOT_KERNEL, cached);
    add_root(GL_ROOT_KERNEL, connection);
    add_root(GL_ROOT_DATA, new_node(3, GL_MARKED, cached));
    ck_assert(path_to(1).root.kind == GL_ROOT_DATA && path_to(1).step_count == 1);
    ck_assert(path_to(2).root.kind == GL_ROOT_KERNEL);
}
END_TEST

START_TEST(the_root_that_holds_most_of_a_site_is_shown)
{
    add_root(GL_ROOT_DATA, new_node(1, GL_MARKED, NULL));
    struct node *list = NULL;
    for (int i = 0; i < 5; i++)
        list = new_node(1, GL_MARKED, list);
    uintptr_t at = add_root(GL_ROOT_DATA, list);
    add_root(GL_ROOT_DATA, new_node(1, GL_MARKED, NULL));
    ck_assert_uint_eq(path_to(1).at, at);
}
END_TEST

/* With one stack the chain takes one step. With two in turn it is too long to show. */
START_TEST(a_long_path_accounts_for_every_block)
{
    struct node *head = new_node(9, GL_MARKED, NULL);
    for (int i = 0; i < LONG_CHAIN; i++)
        head = new_node((uint32_t)(1 + i % _i), GL_MARKED, head);
    add_root(GL_ROOT_DATA, head);
    struct gl_path path = path_to(9);
    size_t blocks = 0, gaps = 0;
    for (size_t i = 0; i < path.step_count; i++) {
        blocks += path.steps[i].count;
        gaps += path.steps[i].kind == GL_STEP_OMITTED;
    }
    ck_assert_uint_eq(blocks, LONG_CHAIN);
    ck_assert_uint_eq(gaps, _i == 1 ? 0 : 1);
    ck_assert_uint_eq(path.step_count, _i == 1 ? 1 : GL_COUNT(path.steps));
    ck_assert(path.steps[0].stack == (uint32_t)_i && path.steps[path.step_count - 1].stack == 1);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("graph");
    tcase_add_checked_fixture(tests, set_up, NULL);
    tcase_add_loop_test(tests, kinds_and_owners_follow_their_definitions, 1, 100);
    tcase_add_test(tests, live_and_freed_blocks_are_no_leaks);
    tcase_add_test(tests, what_a_stack_in_use_reaches_is_excused);
    tcase_add_test(tests, a_long_ring_is_one_cycle);
    tcase_add_loop_test(tests, paths_are_real_and_shortest, 1, 40);
    tcase_add_test(tests, a_global_outranks_the_kernel_and_that_a_stack);
    tcase_add_test(tests, the_root_that_holds_most_of_a_site_is_shown);
    tcase_add_loop_test(tests, a_long_path_accounts_for_every_block, 1, 3);
    Suite *suite = suite_create("report");
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failures = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
