// Fills heap buffers with getrandom, as OpenSSL and Python's os.urandom do.
#include "case.h"
#include <sys/random.h>

static void draw(void)
{
    char *key = cold_buffer();
    CHECK(getrandom(key, 256, 0) == 256 && !is_filled(key, 0, 256));
}

int main(void)
{
    REPEAT_WHILE_CHURNING(draw);
}
