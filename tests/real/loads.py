"""Bounded loads for three servers. Each checks every reply and returns a repeatable summary."""

import gzip
import http.client
import random
import time
from concurrent.futures import ThreadPoolExecutor

from support import process, servers

CLIENTS = 4

REDIS_SCRIPT = """
for i = 1, 20000 do
  redis.call('zadd', 'check:ranks', i * 7919 % 10007, 'member' .. i)
  redis.call('hset', 'check:fields' .. i % 50, i, string.rep('v', i % 100))
  if i % 3 == 0 then redis.call('zrem', 'check:ranks', 'member' .. i / 3) end
end
return 'filled'
"""
REDIS_DIGEST = """
local parts = redis.call('zrange', 'check:ranks', 0, -1)
for i = 1, 20000 do parts[#parts + 1] = redis.call('hget', 'check:fields' .. i % 50, i) end
return redis.sha1hex(table.concat(parts, ','))
"""

NGINX_CONFIG = """
daemon off;
worker_processes 2;
pid nginx.pid;
error_log stderr warn;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    gzip on;
    gzip_types *;
    server {{
        listen {address};
        root .;
        location /proxied/ {{ proxy_buffering off; proxy_pass http://{address}/; }}
    }}
}}
"""
NGINX_PAGES = {f"page{lines}": b"".join(b"line %d\n" % i for i in range(lines))
               for lines in (10, 1000, 10000)}


def expect(actual, expected):
    if actual != expected:
        raise process.Failed(f"expected {expected[:60]!r}, got {actual[:60]!r}")


def in_parallel(client, server):
    with ThreadPoolExecutor(CLIENTS) as pool:
        return b"%d replies" % sum(pool.map(lambda seed: client(server, seed), range(CLIENTS)))


def redis(settings):
    with servers.serving(servers.redis_command, settings) as server:

        def ask(*words):
            return servers.redis_client("redis-cli", server, *words)

        expect(ask("eval", REDIS_SCRIPT, "0"), b"filled\n")
        servers.redis_benchmark(server, 20_000)
        ask("bgsave")  # forks
        servers.redis_benchmark(server, 20_000)
        deadline = time.monotonic() + servers.PATIENCE_S
        while b"rdb_bgsave_in_progress:1" in (state := ask("info", "persistence")):
            if time.monotonic() > deadline:
                raise process.Failed("the background save does not end")
        if b"rdb_last_bgsave_status:ok" not in state:
            raise process.Failed("the background save failed")
        digest = ask("eval", REDIS_DIGEST, "0")
        expect(ask("flushall", "async"), b"OK\n")  # frees on another thread
        return digest


def memcached_client(server, seed):
    choice, stored, replies = random.Random(seed), {}, 0
    for _ in range(40):
        with server.connect() as link, link.makefile("rb") as answers:
            for _ in range(50):
                key = b"key%d.%d" % (seed, choice.randrange(500))
                if key in stored:
                    link.sendall(b"get %s\r\n" % key)
                    value = stored.pop(key)
                    reply = b"VALUE %s 0 %d\r\n%s\r\nEND\r\n" % (key, len(value), value)
                else:
                    size = choice.randrange(1 << choice.randrange(17))
                    value = stored[key] = choice.randbytes(size)
                    link.sendall(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value))
                    reply = b"STORED\r\n"
                expect(answers.read(len(reply)), reply)
                replies += 1
    return replies


def memcached(settings):
    def command(port, folder):
        return f"memcached -u nobody -l {servers.HOST} -p {port} -U 0 -t 4 -m 256".split()

    with servers.serving(command, settings) as server:
        return in_parallel(memcached_client, server)


def nginx_client(server, seed):
    choice, replies = random.Random(seed), 0
    for _ in range(30):
        link = http.client.HTTPConnection(servers.HOST, server.port, timeout=servers.PATIENCE_S)
        for _ in range(10):
            page = choice.choice(list(NGINX_PAGES))
            encoding = choice.choice(["gzip", "identity"])
            path = choice.choice(["/", "/proxied/"]) + page
            link.request("GET", path, headers={"Accept-Encoding": encoding})
            reply = link.getresponse()
            body = gzip.decompress(reply.read()) if encoding == "gzip" else reply.read()
            expect(body, NGINX_PAGES[page])
            replies += 1
        link.close()
    return replies


def nginx(settings):
    def command(port, folder):
        (folder / "nginx.conf").write_text(NGINX_CONFIG.format(address=f"{servers.HOST}:{port}"))
        for name, text in NGINX_PAGES.items():
            (folder / name).write_bytes(text)
        return ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]

    with servers.serving(command, settings) as server:
        return in_parallel(nginx_client, server)
