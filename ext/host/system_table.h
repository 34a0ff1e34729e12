/* Small read-only tables that need no CREATE, such as sieve_stats. A scan makes all of its rows
 * first, so they show one moment. */
#ifndef SIEVE_HOST_SYSTEM_TABLE_H
#define SIEVE_HOST_SYSTEM_TABLE_H

#include "base/arena.h"
#include "base/value.h"
#include "host/connection.h"

#define SYSTEM_TABLE_ARGUMENT_LIMIT 16

struct system_table_scan {
  struct connection *connection;
  struct arena *arena;           /* lives as long as the rows */
  const struct value *arguments; /* one a hidden column; NULL if missing. Bytes end in a NUL */
};

struct system_table {
  const char *name;
  const char *columns; /* as in CREATE TABLE: "name TEXT, value INTEGER, sql HIDDEN" */
  int column_count;    /* those that are not hidden, which come first */
  int argument_count;  /* those that are hidden */
  bool direct_only;    /* a view or trigger in a database file may not use it */

  /* Calls system_table_add() for each row. It runs inside arena_run(), and fails by arena_fail().
   */
  void (*fill)(struct system_table_scan *scan);
};

/* The system table must be in static memory. */
MUST_USE int system_table_register(struct connection *connection,
                                   const struct system_table *system_table);

/* Copies a row of column_count values, with their bytes. */
void system_table_add(struct system_table_scan *scan, const struct value *row);

/* In place of system_table_add(), for many rows: `cell` gives a number or NULL when it is read. */
void system_table_compute(struct system_table_scan *scan, int64_t rows,
                          struct value (*cell)(const void *context, int64_t row, int column),
                          const void *context);

/* Orders the rows so far by their first column, and then by their second. */
void system_table_sort(struct system_table_scan *scan);

/* A string as a value. A null pointer is NULL. */
struct value system_table_text(const char *text);

#endif
