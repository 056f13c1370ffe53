/* frames.h - telling the user's frames from the standard library's, and shortening their names. */
#ifndef TOOLS_REPORT_FRAMES_H
#define TOOLS_REPORT_FRAMES_H

#include "tools/report/report.h"

/* Whether it is of the C, C++ or Rust standard library, be it inlined into the user's code. */
bool frame_is_library(const struct frame *frame);

/* The name by which the linker knows the function, if the report has it, and else the function. */
const char *frame_symbol(const struct frame *frame);

/* How many of the innermost frames are the global operator new, and how many the library's. The
 * second is 0 if the user has no frame at all. */
size_t stack_new_depth(const struct stack *stack);
size_t stack_library_depth(const struct stack *stack);

/* The frame to blame: the innermost that is neither the library's nor looks like part of an
 * allocator. NULL for an empty stack. */
const struct frame *stack_site(const struct stack *stack);

/* With "..." for long lists of template arguments and parameters. The caller frees it. */
char *name_shortened(const char *function);

#endif
