/* dying.h - holding the other threads while one dies of a signal that the mprotect barrier uses.
 *
 * Once that signal has its default action again, another thread's barrier fault would end the
 * process first, and the core or the debugger would blame that thread. */
#ifndef GL_DYING_H
#define GL_DYING_H

/* In the handler, before the default action is restored. Waits a bounded time. */
void gl_dying_hold_others(int number);

/* In the stop signal's handler. Never returns if another thread is dying. */
void gl_dying_give_way(void);

#endif
