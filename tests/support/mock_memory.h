/* Makes allocations fail on demand. The linker routes Sieve's calls here (see tests/sources.am),
 * and leaves alone those of the drivers and other shared libraries. Starting a thread counts as an
 * allocation. */
#ifndef SIEVE_TESTS_MOCK_MEMORY_H
#define SIEVE_TESTS_MOCK_MEMORY_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

enum {
  MOCK_PATH_LIMIT = 1 << 16
};

struct mock_memory {
  _Atomic long calls;
  _Atomic long failing_call;     /* the call that makes `calls` this number fails; 0 for none */
  _Atomic bool stays_out;        /* and so do all later ones */
  sqlite3 *_Atomic to_interrupt; /* if set, that call interrupts this connection and succeeds */

  /* Most calls are SQLite's, and look alike to Sieve. While `tracing`, each call notes a hash of
   * the path through Sieve's code that led to it. */
  _Atomic bool tracing;
  uint64_t paths[MOCK_PATH_LIMIT]; /* by the number of the call */
};

extern struct mock_memory mock_memory;

/* Routes SQLite's allocations here too. No connection may be open, and extensions are forgotten. */
void mock_memory_include_sqlite(void);

#endif
