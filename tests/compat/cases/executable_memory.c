// Generates code in writable and executable memory, as JIT compilers do: in a mapping, and in a
// block that an inline system call made executable. Only the code points to the canaries.
#include "case.h"
#include "kernel.h"

enum { BYTES = 256 * KIB, ANY_ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC };

static unsigned char *areas[2];

static NOINLINE void emit_function(unsigned char *code, size_t id)
{
    void *canary = stow(canary_new(id));
    code[0] = 0x48; // movabs $canary, %rax
    code[1] = 0xb8;
    memcpy(code + 2, &canary, sizeof canary);
    code[10] = 0xc3; // ret
}

static void call_and_replace(void)
{
    static size_t turn;
    for (size_t area = 0; area < COUNT(areas); area++) {
        for (size_t page = 0; page < BYTES / PAGE; page++) {
            void *(*function)(void) = (void *(*)(void))(areas[area] + page * PAGE);
            CHECK_KEPT(canary_intact(unstow(function()), small_id(page)));
        }
        size_t page = hash(turn++) % (BYTES / PAGE);
        emit_function(areas[area] + page * PAGE, small_id(page));
    }
    usleep(1000);
}

int main(void)
{
    areas[0] = map_anonymous(BYTES, ANY_ACCESS, MAP_PRIVATE);
    CHECK(posix_memalign((void **)&areas[1], PAGE, BYTES) == 0);
    CHECK(inline_syscall(SYS_mprotect, (long)areas[1], BYTES, ANY_ACCESS, 0) == 0);
    for (size_t area = 0; area < COUNT(areas); area++)
        for (size_t page = 0; page < BYTES / PAGE; page++)
            emit_function(areas[area] + page * PAGE, small_id(page));
    scrub();
    REPEAT_WHILE_CHURNING(call_and_replace);
}
