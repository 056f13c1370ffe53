// What catalogue_server and catalogue_client agree on.
#ifndef CATALOGUE_H
#define CATALOGUE_H

#include "case.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>

enum { ARTICLES = 50000, LONGEST_LINE = 256 };

static inline unsigned price_of(unsigned article)
{
    return 100 + hash(article) % 10000;
}

static inline struct sockaddr_in loopback(const char *port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons(strtoul(port, NULL, 10)),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static inline void send_at_once(int link)
{
    CHECK(setsockopt(link, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0);
}

// Each side waits for the other's line, so no read holds more than one. Returns false at the end.
static inline bool read_line(int link, char line[LONGEST_LINE])
{
    size_t filled = 0;
    do {
        ssize_t got = read(link, line + filled, LONGEST_LINE - 1 - filled);
        CHECK(got >= 0);
        if (got == 0)
            return false;
        filled += got;
    } while (line[filled - 1] != '\n');
    line[filled] = '\0';
    return true;
}

#endif
