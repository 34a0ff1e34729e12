/* What tests/unit/test_faults.c injects faults into: loads, writes, and each kind of query. */
#ifndef SIEVE_TESTS_FAULT_SCENARIOS_H
#define SIEVE_TESTS_FAULT_SCENARIOS_H

#include <sqlite3.h>
#include <stdbool.h>

struct scenario {
  const char *name;
  const char *sql;
  const char *reference; /* the same for ordinary tables, if `sql` does not run on those */
  const char *data;      /* for a write: a query that shows everything that it changes */
  const char *setup;     /* runs before `sql`, with no faults, and not on ordinary tables */
  bool kernels;          /* it needs the entry point for users' kernels */
};

extern const struct scenario scenarios[];
extern const int scenario_count;

/* A database in memory, with Sieve's tables or with ordinary ones of the same names and rows. The
 * second also writes the files that scenarios read, to the current folder. */
sqlite3 *open_scenario_database(bool in_columns);

/* lend_stream(empty) offers Sieve an Arrow stream: an empty one, or the one that it last filled. */
void add_scenario_functions(sqlite3 *db);

/* Gives no rows if Sieve's tables are whole. */
#define SCENARIO_CHECK                                                                             \
  "SELECT sieve_check(name) FROM sqlite_schema WHERE sql LIKE 'CREATE VIRTUAL TABLE%' "            \
  "AND sieve_check(name) <> 'ok'"

#endif
