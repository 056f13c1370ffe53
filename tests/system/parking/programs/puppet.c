// Obeys one command a line, "VERB [GROUP]", and answers each with a number.
// A group is 4 MiB of hidden blocks, full of the text "group N.".
#include "parked.h"

enum { NOBODY = 65534 };

static struct group groups[4];

static void lock(void *block, size_t size)
{
    CHECK(mlock(block, size) == 0);
}

static void lock_inline(void *block, size_t size)
{
    CHECK(inline_syscall(SYS_mlock, (long)block, (long)size, 0, 0) == 0);
}

static void conceal(void *block, size_t size)
{
    CHECK(madvise(block, size, MADV_DONTDUMP) == 0);
}

static void conceal_inline(void *block, size_t size)
{
    CHECK(inline_syscall(SYS_madvise, (long)block, (long)size, MADV_DONTDUMP, 0) == 0);
}

static bool hide(const char *verb, struct group *group)
{
    static const struct {
        const char *verb;
        void (*prepare)(void *, size_t);
    } ways[] = {{"hide", NULL},
                {"hide_locked", lock},
                {"hide_locked_inline", lock_inline},
                {"hide_undumped", conceal},
                {"hide_undumped_inline", conceal_inline}};
    for (size_t i = 0; i < COUNT(ways); i++) {
        if (strcmp(verb, ways[i].verb) != 0)
            continue;
        char text[16];
        snprintf(text, sizeof text, "group %c.", (char)('0' + (group - groups)));
        memcpy(&group->seed, text, sizeof group->seed);
        const size_t sizes[] = {ways[i].prepare ? PAGE : 256, 2 * PAGE, 8 * PAGE, 256 * KIB};
        for (size_t j = 0; j < COUNT(sizes); j++)
            group_add(group, sizes[j], ways[i].prepare);
        return true;
    }
    return false;
}

// The parent frees and overwrites what it can, parks more, and exits. The child then takes over.
static void become_orphan(void)
{
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child > 0) {
        for (size_t i = 0; i < COUNT(groups); i++)
            group_free(&groups[i]);
        collect_thoroughly();
        churn(16 * MIB);
        collect_thoroughly();
        exit(0);
    }
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
}

// Allocates and frees 128 MiB. Returns over how many MiB of addresses the blocks were spread.
static NOINLINE size_t recycle(void)
{
    const size_t sizes[] = {256, 2 * PAGE, 256 * KIB};
    static bool seen[1 << 16];
    size_t spread = 0;
    for (size_t mib = 0; mib < 128; mib++) {
        size_t size = sizes[mib % COUNT(sizes)];
        for (size_t bytes = 0; bytes < MIB; bytes += size) {
            void *block = escape(memset(allocate(size), 0xdb, size));
            bool *place = &seen[(uintptr_t)block / MIB % COUNT(seen)];
            spread += !*place;
            *place = true;
            free(block);
        }
    }
    return spread;
}

static NOINLINE size_t obey(const char *verb, struct group *group)
{
    if (!strcmp(verb, "evicted"))
        return group_evicted_percent(group);
    if (!strcmp(verb, "recycle"))
        return recycle();
    if (!strcmp(verb, "pid"))
        return getpid();
    if (!strcmp(verb, "collect"))
        collect_thoroughly();
    else if (!strcmp(verb, "leak"))
        churn(MIB);
    else if (!strcmp(verb, "check"))
        group_check(group);
    else if (!strcmp(verb, "free"))
        group_free(group);
    else if (!strcmp(verb, "orphan"))
        become_orphan();
    else if (!strcmp(verb, "mlockall"))
        CHECK(mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0);
    else if (!strcmp(verb, "undumpable"))
        CHECK(prctl(PR_SET_DUMPABLE, 0) == 0);
    else if (!strcmp(verb, "undumpable_inline"))
        CHECK(inline_syscall(SYS_prctl, PR_SET_DUMPABLE, 0, 0, 0) == 0);
    else if (!strcmp(verb, "drop_root"))
        CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    else
        CHECK(hide(verb, group));
    return 0;
}

int main(void)
{
    for (char line[64], verb[64]; fgets(line, sizeof line, stdin);) {
        size_t index = 0;
        CHECK(sscanf(line, "%63s %zu", verb, &index) >= 1 && index < COUNT(groups));
        printf("%zu\n", obey(verb, &groups[index]));
        fflush(stdout);
        scrub();
    }
}
