// The plugin of cached_thread_stack.c.
static __thread char scratch[4096];

char *thread_scratch(void)
{
    return scratch;
}
