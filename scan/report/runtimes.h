/* runtimes.h - libraries with a heap of their own, for the library's warnings and for doctor. */
#ifndef GL_RUNTIMES_H
#define GL_RUNTIMES_H

#include <stddef.h>

static const struct gl_runtime {
    const char *symbol, *name;
    const char *variable, *value; /* a setting that makes it use malloc, or NULL */
} gl_runtimes[] = {
    {"mallocx", "jemalloc", NULL, NULL},
    {"je_malloc", "jemalloc", NULL, NULL},
    {"tc_malloc", "tcmalloc", NULL, NULL},
    {"mi_malloc", "mimalloc", NULL, NULL},
    {"GC_malloc", "the Boehm collector", NULL, NULL},
    {"crosscall2", "the Go runtime", NULL, NULL},
    {"apr_palloc", "APR's pools", NULL, NULL},
    {"PyObject_Malloc", "Python's allocator", "PYTHONMALLOC", "malloc"},
    {"_emalloc", "PHP's allocator", "USE_ZEND_ALLOC", "0"},
    {"g_slice_alloc", "GLib's slices (before 2.76)", "G_SLICE", "always-malloc"},
};

#endif
