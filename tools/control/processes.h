/* processes.h - what /proc says of other processes. */
#ifndef TOOLS_CONTROL_PROCESSES_H
#define TOOLS_CONTROL_PROCESSES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct process {
    pid_t pid; /* of the process, even if one of its threads was asked for */
    pid_t parent_pid;
    pid_t inner_pid; /* as it sees itself, in its own pid namespace */
    char state;
};

/* Fails unless the process exists and is no zombie. */
bool process_read(pid_t pid, struct process *process);
bool process_is_running(pid_t pid);

/* Whether it was made within the last quarter of a second, and so may be about to run another
 * program. */
bool process_is_young(pid_t pid);

/* All that are running, in rising order. The caller frees `*processes`. */
size_t process_list(struct process **processes);

/* `root` and then its descendants, parents first. This process and gleaner's own short-lived clones
 * are left out. Returns 0 if `root` is not running. */
size_t process_tree(pid_t root, struct process **processes);

FILE *process_open(pid_t pid, const char *file);

/* A number that is the same for the same file, and 0 if it cannot be had: "exe", "ns/net". For a
 * namespace it is the inode. */
uint64_t process_file_id(pid_t pid, const char *file);

/* The caller frees both. The name is the program's file's or, failing that, the kernel's. */
char *process_name(pid_t pid);
char *process_command(pid_t pid);

#endif
