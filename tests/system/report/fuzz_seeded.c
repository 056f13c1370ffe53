/* Runs the same mutations of the given files every time: fuzz_readers ROUNDS FILE... */
#include "tests/system/report/fuzz_readers.h"
#include "tools/io/input.h"
#include "tools/io/terminal.h"

#include <stdlib.h>
#include <string.h>

static size_t below(size_t limit)
{
    static unsigned short state[3] = {1, 2, 3};
    return (size_t)nrand48(state) % limit;
}

static void mutate(struct bytes *input)
{
    static const char edges[] = "\0\1\x7f\x80\xff\"\\-09[]{}*^$\n";
    size_t at = below(input->size);
    size_t from = below(input->size);
    size_t room = input->size - (at > from ? at : from);
    size_t length = 1 + below(room < 16 ? room : 16);
    switch (below(6)) {
    case 0:
        memset(input->data + at, below(2) == 0 ? 0 : 0xff, length);
        break;
    case 1:
        memmove(input->data + at, input->data + from, length);
        break;
    case 2:
        input->data[at] = edges[below(sizeof edges)];
        break;
    case 3:
        if (length < input->size) {
            input->size -= length;
            memmove(input->data + at, input->data + at + length, input->size - at);
        }
        break;
    default:
        input->data[at] = (char)(input->data[at] ^ (1 << below(8)));
    }
}

static void try_mutant(struct bytes seed)
{
    struct bytes input = {memcpy(must(malloc(seed.size)), seed.data, seed.size), seed.size};
    for (size_t count = 1 + below(3); count > 0; count--)
        mutate(&input);
    input.data = must(realloc(input.data, input.size)); /* so that an overrun is seen */
    LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
    free(input.data);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        fail(EXIT_USAGE, "usage: fuzz_readers ROUNDS FILE...");
    unsetenv("DEBUGINFOD_URLS");
    size_t rounds = strtoul(argv[1], NULL, 10);
    for (int i = 2; i < argc; i++) {
        struct bytes seed;
        struct problem problem = {"empty"};
        if (!input_read_file(argv[i], 1, &seed, &problem) || seed.size == 0)
            fail(EXIT_ERROR, "%s: %s", argv[i], problem.text);
        fuzz_accepted = 0;
        for (size_t round = 0; round < rounds; round++)
            try_mutant(seed);
        free(seed.data);
        printf("%s: %zu readings of %zu mutants succeeded\n", argv[i], fuzz_accepted, rounds);
        if (fuzz_accepted == 0)
            fail(EXIT_ERROR, "the mutants never got past the first check");
    }
    return 0;
}
