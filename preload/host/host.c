#include "preload/host/host.h"

struct gl_heap gl_heap;
struct gl_options gl_options;

struct gl_cache gl_no_cache;
__thread struct gl_cache *gl_local_cache = &gl_no_cache;
