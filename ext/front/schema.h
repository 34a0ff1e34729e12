/* What SQLite says about tables, views and functions.
 *
 * A struct schema remembers its answers about tables. They hold until SQLite would prepare a
 * statement again: after a change to a schema, an authorizer, a function or a collation. */
#ifndef SIEVE_FRONT_SCHEMA_H
#define SIEVE_FRONT_SCHEMA_H

#include "base/arena.h"
#include "base/value.h"
#include "front/query.h"
#include "host/nested.h"

struct btree_column {
  int index; /* in the table; negative for an expression */
  const char *collation;
  bool descending;
};

/* One of SQLite's own indexes. */
struct btree {
  const char *name;
  struct btree_column *columns;
  int column_count;
  bool partial;
};

struct schema_table {
  const char *schema; /* NULL for a table-valued function */
  const char *name;
  const char *sql_name; /* quoted, with its schema */
  struct column_type *columns;
  bool *hidden;
  enum access *access; /* NULL unless it is an ordinary table */
  int column_count;
  struct btree *btrees;
  int btree_count;
  const struct btree *primary; /* that of the PRIMARY KEY, if it has one */
  const char *rowid_name;      /* what a result column calls the rowid; NULL if there is none */
  const char *view_sql;        /* CREATE VIEW ..., or NULL */
  bool served;                 /* Sieve holds some of its columns */
  bool opaque;                 /* a function whose collations, and use of pointers, are not known */
};

struct function {
  const char *name;
  int argument_count; /* negative for any number */
  bool aggregate, built_in, deterministic;
};

struct function_list {
  struct function *functions;
  int count;
};

/* The new schema has one reference. NULL when memory runs out. */
struct schema *schema_create(struct connection *connection);
struct schema *schema_retain(struct schema *schema);
void schema_release(void *schema);

bool schema_is_current(struct schema *schema);

/* Finds a table as SQLite would; `schema_name` may be NULL. The answer lives as long as the schema.
 * Fails through `arena`, declining if there is no such table. */
const struct schema_table *schema_find(struct schema *schema, struct arena *arena,
                                       const char *schema_name, const char *name);

/* The function that a call would reach, or NULL. A zeroed list is read from SQLite on first use. */
const struct function *function_look_up(struct function_list *list, struct connection *connection,
                                        struct arena *arena, const char *name, int argument_count);

#endif
