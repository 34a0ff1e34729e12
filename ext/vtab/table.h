/* CREATE VIRTUAL TABLE t USING sieve(column, ...): a table that owns its data, kept in columns. */
#ifndef SIEVE_VTAB_TABLE_H
#define SIEVE_VTAB_TABLE_H

#include "base/arena.h"
#include "table/column_table.h"
#include "vtab/cursor.h"

MUST_USE int table_register(struct connection *connection);

/* The rest is shared by the table_*.c files. */

struct table {
  sqlite3_vtab base;
  struct source_table listed;
  struct connection *connection;
  struct arena arena;
  struct column_table *rows;
  struct cursor_source cursors;
  bool *not_null; /* for each column */
  bool has_not_null;
  struct value *row;      /* scratch */
  bool is_writing;        /* SQLite will tell it how the transaction ends */
  bool misses_savepoints; /* see column_table_join_savepoints() */
  /* The outermost savepoint that was opened with changes unsaved, which a rollback to it must
   * therefore not discard; or INT_MAX. */
  int unsaved_savepoint;
};

/* NULL unless it is a USING sieve table. */
struct table *table_of(struct source_table *listed);

/* It precedes each run of changes. */
MUST_USE int table_begin_changing(struct table *table, struct error *error);

/* For changes that do not come through xUpdate: makes the table part of the open transaction. */
MUST_USE int table_join_transaction(struct table *table, struct error *error);

/* Sets SQLITE_CONSTRAINT_NOTNULL. */
int table_refuse_null(const struct table *table, int column, struct error *error);

/* Appends all the offer's rows and marks it as taken, unless they must come one by one. */
MUST_USE int table_take_offer(struct table *table, struct offer *offer, struct error *error);

int table_update(sqlite3_vtab *base, int count, sqlite3_value **arguments, sqlite3_int64 *rowid);

#endif
