/* fuzz_cores ROUNDS CORE: reads the same mutations of a core every time, and fails if the reader
 * crashes or is slow. The file is changed in place, and restored. */
#include "tools/io/records.h"
#include "tools/io/terminal.h"
#include "tools/outside/outside.h"
#include "tools/outside/target.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CHANGES_MAX = 4, CPU_LIMIT_S = 10, SEGMENTS_MAX = 256 };

/* Most of a core is zeros, and most of the rest lies in a few segments. So a segment is drawn
 * first, and then one of its words that is not zero. */
static LIST(uint32_t) parts[SEGMENTS_MAX];
static size_t part_count;
static uint32_t *core; /* notes are aligned to no more */

static size_t below(size_t limit)
{
    static unsigned short state[3] = {1, 6, 0};
    return (size_t)nrand48(state) % limit;
}

static void add_part(size_t offset, size_t size)
{
    for (size_t i = offset / 4; i + 2 <= (offset + size) / 4 && part_count < SEGMENTS_MAX; i += 2)
        if (core[i] != 0 || core[i + 1] != 0)
            APPEND(parts[part_count], (uint32_t)i);
    part_count += part_count < SEGMENTS_MAX && parts[part_count].count > 0;
}

static uint32_t *draw_word(void)
{
    size_t part = below(part_count);
    size_t reach = below(2) == 0 ? parts[part].count : gl_min(parts[part].count, 64); /* headers */
    return core + parts[part].items[below(reach)];
}

static uint64_t mutated(uint64_t word)
{
    static const uint64_t edges[] = {
        0, 1, 16, 17, 0x21, 0x1002, INT32_MAX, ADDRESS_LIMIT - 16, INT64_MAX, -16UL, -1UL};
    switch (below(5)) {
    case 0:
        return edges[below(GL_COUNT(edges))];
    case 1:
        return word + (below(9) - 4) * (below(2) == 0 ? 8 : GL_PAGE);
    case 2:
        return *(const uint64_t __attribute__((aligned(4))) *)draw_word();
    default:
        return word ^ UINT64_C(1) << below(below(2) == 0 ? 16 : 64);
    }
}

/* Returns whether there was a report. */
static bool try_mutant(const char *path, size_t round)
{
    struct {
        uint32_t *place;
        uint64_t word;
    } changes[CHANGES_MAX];
    size_t count = round == 0 ? 0 : 1 + below(CHANGES_MAX);
    for (size_t i = 0; i < count; i++) {
        changes[i].place = draw_word();
        memcpy(&changes[i].word, changes[i].place, sizeof(uint64_t));
        memcpy(changes[i].place, &(uint64_t){mutated(changes[i].word)}, sizeof(uint64_t));
    }
    struct outside_request request = {round % 2 ? GL_COMMAND_HEAP : GL_COMMAND_LEAKS, .core = path,
                                      .contents = round % 3 == 0};
    struct bytes stream;
    struct problem problem;
    bool good = outside_inspect(&request, &stream, &problem);
    if (good ? records_check(stream, &problem) != STREAM_WHOLE
             : round == 0 || strstr(problem.text, ": the reader ") != NULL)
        fail(EXIT_ERROR, "round %zu: %s", round, problem.text);
    free(stream.data);
    while (count-- > 0)
        memcpy(changes[count].place, &changes[count].word, sizeof(uint64_t));
    return good;
}

int main(int argc, char **argv)
{
    int fd = argc == 3 ? open(argv[2], O_RDWR) : -1;
    if (fd < 0)
        fail(EXIT_USAGE, "usage: fuzz_cores ROUNDS CORE");
    core = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)core;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)((char *)core + header->e_phoff);
    add_part(0, header->e_phoff + header->e_phnum * sizeof *segments);
    for (size_t i = 0; i < header->e_phnum; i++)
        add_part(segments[i].p_offset, segments[i].p_filesz);
    size_t rounds = strtoul(argv[1], NULL, 10);
    size_t reports = 0;
    for (size_t round = 0; round < rounds; round++) {
        struct rlimit limit = {(rlim_t)(clock() / CLOCKS_PER_SEC + CPU_LIMIT_S), RLIM_INFINITY};
        setrlimit(RLIMIT_CPU, &limit);
        reports += try_mutant(argv[2], round);
    }
    printf("%zu reports, %zu refusals\n", reports, rounds - reports);
    return reports > 1 && reports < rounds ? 0 : EXIT_ERROR;
}
