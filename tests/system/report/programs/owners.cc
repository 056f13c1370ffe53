// flags: -O1 -fno-optimize-sibling-calls
// Each scene is one bug, which loses a structure of several blocks.
#include <map>
#include <memory>
#include <string>

#define FRAME __attribute__((noinline))

struct Config {
    std::string name;
    std::map<int, std::string> values;
};

struct Child;
struct Parent {
    std::shared_ptr<Child> child;
};
struct Child {
    std::shared_ptr<Parent> parent;
};

static void lose(const void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
}

FRAME Config *make_config()
{
    return new Config; /* the config */
}

FRAME void fill(Config *config)
{
    config->name.assign(200, 'n');
    for (int i = 0; i < 3; i++)
        config->values[i].assign(60, 'v');
}

// The nodes are older than their owner here.
FRAME void adopt_map()
{
    std::map<int, std::string> values{{1, "one"}, {2, "two"}};
    Config *config = make_config();
    config->values = std::move(values);
    lose(config);
}

FRAME std::shared_ptr<Child> make_child()
{
    return std::make_shared<Child>();
}

FRAME void make_family()
{
    auto parent = std::make_shared<Parent>(); /* the parent */
    parent->child = make_child();
    parent->child->parent = parent;
}

namespace app
{
template <class T> struct Pool {
    FRAME static void grow(T)
    {
        lose(new T[9]);
    }
};
} // namespace app

FRAME void play(const std::string &scene)
{
    if (scene == "map")
        fill(make_config());
    if (scene == "mixed")
        fill(make_config()), lose(make_config());
    if (scene == "adopted")
        adopt_map();
    if (scene == "family")
        make_family();
    if (scene == "array")
        app::Pool<int>::grow(1);
}

FRAME void scrub_stack()
{
    volatile char bytes[16384];
    for (auto &byte : bytes)
        byte = 0;
}

int main(int, char **argv)
{
    for (int i = 0; i < 20; i++)
        play(argv[1]);
    scrub_stack();
}
