/* log.h - messages to the user, on the program's stderr or in the `log` file. */
#ifndef GL_LOG_H
#define GL_LOG_H

/* Writes "gleaner: " and one line (gl_format's conversions), from any thread. */
void gl_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For good, once a seccomp filter may kill for the calls that logging makes. */
void gl_log_silence(void);

/* An absolute path, or "" for stderr. */
void gl_log_set_file(const char *path);

#endif
