#include "preload/waits/streams.h"

#include "preload/linker/rebinding.h"
#include "preload/waits/blocking.h"

#include <stdio.h>

enum { TABLE_ENTRIES = 21 };

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's names */
extern void *const _IO_file_jumps[] __attribute__((weak));
extern void *const _IO_wfile_jumps[] __attribute__((weak));
GL_BLOCKING(_IO_file_read, read);
GL_BLOCKING(_IO_file_write, write);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static ssize_t read_stream(FILE *stream, void *buffer, ssize_t size)
{
    return gl_block_in(&gl_blocking__IO_file_read, GL_WORDS(stream, buffer, size),
                       GL_WORDS(stream->_fileno, buffer, size, stream));
}

static ssize_t write_stream(FILE *stream, const void *buffer, ssize_t size)
{
    return gl_block_in(&gl_blocking__IO_file_write, GL_WORDS(stream, buffer, size),
                       GL_WORDS(stream->_fileno, buffer, size, stream));
}

static void wrap_table(void *const *table)
{
    for (size_t i = 0; table && i < TABLE_ENTRIES; i++) {
        if (table[i] && table[i] == gl_next_address(&gl_next__IO_file_read))
            gl_patch_libc(&table[i], (uintptr_t)read_stream);
        else if (table[i] && table[i] == gl_next_address(&gl_next__IO_file_write))
            gl_patch_libc(&table[i], (uintptr_t)write_stream);
    }
}

void gl_wrap_stdio(void)
{
    wrap_table(_IO_file_jumps);
    wrap_table(_IO_wfile_jumps);
}
