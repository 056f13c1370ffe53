// Patches pointers into private mappings of a file and of /dev/zero, as programs that load a
// heap image do, and seals one of them afterwards.
#include "case.h"

static void **map_file(int fd)
{
    char *image = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    CHECK(image != MAP_FAILED);
    return (void **)(image + MIB / 2);
}

int main(void)
{
    int file = open("image", O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, MIB) == 0);
    void **tables[] = {map_file(file), map_file(file), map_file(open("/dev/zero", O_RDWR))};
    for (size_t i = 0; i < COUNT(tables); i++)
        plant_canaries(tables[i], CANARIES);
    CHECK(mprotect(tables[0], PAGE, PROT_READ) == 0);
    scrub();
    churn(LEAK_BYTES);
    for (size_t i = 0; i < COUNT(tables); i++)
        check_canaries(tables[i], CANARIES);
}
