// Uses parts of glibc that allocate and hold state of their own (locales, iconv,
// regex, time zones, memory streams, the user database), as coreutils does.
#include "case.h"
#include <iconv.h>
#include <locale.h>
#include <pwd.h>
#include <regex.h>

enum { ROUNDS = 16 };

int main(void)
{
    regex_t pattern;
    char *text;
    size_t length;
    setlocale(LC_ALL, "C.UTF-8");
    CHECK(setenv("TZ", "XST-3", 1) == 0 && regcomp(&pattern, "^[a-z]+=[0-9]+$", REG_EXTENDED) == 0);
    FILE *stream = open_memstream(&text, &length);
    iconv_t converter = iconv_open("UCS-4", "UTF-8");
    CHECK(stream && converter != (iconv_t)-1);
    for (int round = 0; round < ROUNDS; round++) {
        char wide[4], *in = "a", *out = wide;
        CHECK(iconv(converter, &in, &(size_t){1}, &out, &(size_t){4}) == 0 && wide[3] == 'a');
        CHECK(regexec(&pattern, "size=42", 0, NULL, 0) == 0);
        CHECK(strcmp(localtime(&(time_t){0})->tm_zone, "XST") == 0);
        struct passwd *user = getpwuid(0);
        CHECK(!user || user->pw_uid == 0);
        fprintf(stream, "%1000d", round);
        scrub();
        churn(LEAK_BYTES / ROUNDS);
    }
    CHECK(fclose(stream) == 0 && length == 1000 * ROUNDS && atoi(text + 5000) == 5);
    regfree(&pattern);
    iconv_close(converter);
}
