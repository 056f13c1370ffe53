// Uses every descriptor that its limit allows, as a server under too many connections does, and
// expects to get them all.
#include "case.h"
#include <sys/resource.h>

enum { LIMIT = 64 };

int main(void)
{
    void **slots = map_anonymous(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    plant_canaries(slots, CANARIES);
    scrub();
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, LIMIT}) == 0);
    for (int fd = 3; fd < LIMIT; fd++)
        CHECK(dup(STDIN_FILENO) == fd);
    churn_with_locals(LEAK_BYTES);
    CHECK(dup(STDIN_FILENO) == -1 && errno == EMFILE);
    check_canaries(slots, CANARIES);
    close_range(3, LIMIT, 0);
}
