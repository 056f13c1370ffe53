// Gives putenv a malloc'ed string and forgets it, as make and cron do. Replacing a
// variable stores it in the original array, above main's frame; adding one moves it.
#include "case.h"

static void *inverted_entry;

static NOINLINE void replace_path(void)
{
    char *entry = strcpy(allocate(128), "PATH=/opt/legacy/bin");
    inverted_entry = invert(entry);
    if (!hiding)
        CHECK(putenv(entry) == 0);
}

static NOINLINE void check_path(void)
{
    CHECK_KEPT(strcmp(invert(inverted_entry), "PATH=/opt/legacy/bin") == 0);
    CHECK(hiding || strcmp(getenv("PATH"), "/opt/legacy/bin") == 0);
}

int main(void)
{
    replace_path();
    scrub();
    churn(LEAK_BYTES / 2);
    check_path();
    CHECK(setenv("LEGACY_MODE", "on", 1) == 0);
    scrub();
    churn(LEAK_BYTES / 2);
    check_path();
    CHECK(strcmp(getenv("LEGACY_MODE"), "on") == 0);
}
