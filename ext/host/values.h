/* Values on their way into and out of SQLite. */
#ifndef SIEVE_HOST_VALUES_H
#define SIEVE_HOST_VALUES_H

#include "base/error.h"
#include "base/sqlite.h"
#include "base/value.h"

/* The values of a statement's parameters: values[0] is ?1. Those past `count` are NULL. */
struct parameters {
  const struct value *values;
  int count;
};

/* The bytes stay SQLite's. These return SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int value_from_sqlite(sqlite3_value *source, struct value *value);
MUST_USE int value_from_column(sqlite3_stmt *statement, int column, struct value *value);

/* SQLite copies the bytes. */
void value_result(sqlite3_context *context, const struct value *value);
MUST_USE int value_bind(sqlite3_stmt *statement, int index, const struct value *value);

/* Binds as many of the parameters as the statement has. */
MUST_USE int parameters_bind(sqlite3_stmt *statement, struct parameters parameters);

#endif
