/* What Sieve needs of the operating system beyond POSIX.1-2024 and GNU's functions on strings and
 * globs. A port writes these in a file beside base/system_linux.c. */
#ifndef SIEVE_BASE_SYSTEM_H
#define SIEVE_BASE_SYSTEM_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The cores that the calling thread may run on, within the container's quota. */
long system_cores(void);

/* The memory that the machine and the container let the process have. */
size_t system_memory_bytes(void);

/* How much of RLIMIT_AS or of RLIMIT_DATA the process uses; 0 if that is unknown. */
uint64_t system_used_bytes(int resource);

void system_prefer_huge_pages(void *memory, size_t bytes);

/* A name has at most 15 bytes, and the threads that a thread starts inherit it. */
void system_name_thread(const char *name);
bool system_thread_is_named(const char *name);

/* On the main thread, has `call` run when that exits, before every handler of atexit(). On any
 * other it does nothing. */
void system_at_main_thread_exit(void (*call)(void *unused));

/* Calls `visit` with the path of each shared library that is loaded. */
void system_each_library(void (*visit)(const char *path));

/* Whether a folder's file system refuses to load code. */
bool system_forbids_code(const char *folder);

/* A file in memory, closed on exec, or -1. */
int system_memory_file(const char *name);

/* waitpid(), begun again after a signal. False if it fails. */
bool system_wait_for(pid_t child, int *status);

/* The command that starts this library as a program at `entry`, if there is one. */
struct system_command {
  char program[PATH_MAX], argument[PATH_MAX];
};
bool system_find_own_command(void (*entry)(void), struct system_command *command);

/* For that program: it ends with its parent, and keeps none of its files but the standard three. */
void system_become_helper(void);

#endif
