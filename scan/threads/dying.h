/* dying.h - suspending the other threads while one dies of a signal that the mprotect barrier uses.
 *
 * Once that signal has its default action again, another thread's barrier fault would end the
 * process first, and the core or the debugger would blame that thread.
 *
 * Signals  Both functions run in the handler.
 * Fork     A child is not affected by its parent's death. */
#ifndef GL_DYING_H
#define GL_DYING_H

/* In the handler, before the default action is restored. Waits a bounded time. */
void gl_dying_suspend_others(int number);

/* In the stop signal's handler. Never returns if another thread is dying. */
void gl_dying_give_way(void);

#endif
