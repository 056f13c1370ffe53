/* guarded_words.h - finding candidates in memory that may be unmapped or protected. */
#ifndef GL_GUARDED_WORDS_H
#define GL_GUARDED_WORDS_H

#include "scan/mark/words.h"

/* Like gl_words_each, but may visit a word twice. `guard_slot` is as for gl_guarded. Returns false
 * if some page holds data that cannot be read. */
bool gl_words_carefully(unsigned guard_slot, struct gl_range range, gl_word_visitor *visit,
                        void *context);

#endif
