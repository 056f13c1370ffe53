/* source.h - names for the kernel objects that can hold a word. */
#ifndef GL_HELD_SOURCE_H
#define GL_HELD_SOURCE_H

#include "scan/mark/words.h"

enum gl_held_kind {
    GL_HELD_NOTHING,

    /* Queues: the kernel is asked how much is still in them. */
    GL_HELD_PIPE,         /* id: the file; counts bytes */
    GL_HELD_SPLICED,      /* id: the file; counts bytes; holds buffers given to vmsplice */
    GL_HELD_SOCKET,       /* id: the file; counts bytes of kernel memory */
    GL_HELD_RECEIVED,     /* id: the receiving socket; counts bytes; holds what a survey found */
    GL_HELD_POSIX_QUEUE,  /* id: the file; counts messages */
    GL_HELD_NOTIFICATION, /* id: the queue's file; counts mq_notify requests */
    GL_HELD_SYSV_QUEUE,   /* id: the queue's; counts messages */
    GL_HELD_SIGNAL,       /* id: thread (0 for any) and signal; counts signals */
    GL_HELD_TIMER,        /* id: the timer's */
    GL_HELD_LIBC_REQUEST, /* id: the address of its status, and the signal that will announce it */
    GL_HELD_THREAD,       /* id: thread and setting; counts assignments */
    GL_HELD_UNTRACKED,    /* id: the kind of a queue that has no channel of its own */

    /* Sets: the kernel is asked for a list. */
    GL_HELD_EPOLL,
    GL_HELD_EVENTFD,

    /* Asynchronous I/O: completions are read from the rings. */
    GL_HELD_AIO_REQUEST,   /* id: context, iocb and data */
    GL_HELD_AIO_RESULT,    /* id: the context */
    GL_HELD_RING_REQUEST,  /* id: ring and user_data */
    GL_HELD_RING_RESULT,   /* id: the ring */
    GL_HELD_RING_RESOURCE, /* id: the ring; held until it closes */
    GL_HELD_RING_BUFFERS,  /* id: the ring; held until they are unregistered */
    GL_HELD_KINDS
};

/* A kind in the top byte, and an id. Never 0. */
typedef uint64_t gl_source;

static inline gl_source gl_source_of(enum gl_held_kind kind, uint64_t id)
{
    return (uint64_t)kind << 56 | (id << 8 >> 8);
}

static inline enum gl_held_kind gl_source_kind(gl_source source)
{
    return (enum gl_held_kind)(source >> 56);
}

static inline uint64_t gl_source_id(gl_source source)
{
    return source << 8 >> 8;
}

static inline bool gl_source_is_queue(gl_source source)
{
    return gl_source_kind(source) <= GL_HELD_UNTRACKED;
}

/* For the kinds whose id is a thread and a number below 256. */
static inline gl_source gl_thread_source(enum gl_held_kind kind, long tid, long number)
{
    return gl_source_of(kind, (uint64_t)(uint32_t)tid << 8 | (uint8_t)number);
}

static inline int gl_source_thread(gl_source source)
{
    return (int)(gl_source_id(source) >> 8);
}

/* Whether `word` may be a heap address, whatever its top 16 bits. */
static inline bool gl_may_point_to_heap(uint64_t word)
{
    return gl_is_heap_address(word & GL_ADDRESS_MASK);
}

/* Visits, without their top 16 bits, the possible heap addresses at every offset of a message. */
void gl_message_words(const void *bytes, size_t size, gl_word_visitor *visit, void *context);

/* The last bytes of a stream, the latest in the top byte. Starts as zero. */
struct gl_stream_tail {
    uint64_t bytes;
};

/* Visits the words that begin before `part` and end in it, and makes `tail` its last bytes. */
void gl_straddling_words(struct gl_stream_tail *tail, const void *part, size_t size,
                         gl_word_visitor *visit, void *context);

#endif
