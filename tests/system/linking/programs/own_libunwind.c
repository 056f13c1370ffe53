// Unwinds with the same libunwind as gleaner's stacks, after opening files that it must not touch.
// flags: -lunwind-x86_64 -lunwind
#include "case.h"
#include <libunwind.h>

int main(void)
{
    CHECK(errno == 0);
    int ends[2];
    char text[8] = "";
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "intact", 7) == 7);
    unw_context_t context;
    unw_cursor_t cursor;
    CHECK(unw_getcontext(&context) == 0 && unw_init_local(&cursor, &context) == 0);
    // An address in no module makes it guess, and check its guesses through a pipe.
    unw_set_reg(&cursor, UNW_REG_IP, (unw_word_t)text);
    unw_set_reg(&cursor, UNW_X86_64_RBP, (unw_word_t)text - 8192);
    unw_step(&cursor);
    CHECK(read(ends[0], text, sizeof text) == 7 && strcmp(text, "intact") == 0);
}
