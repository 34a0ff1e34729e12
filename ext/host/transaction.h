/* All-or-nothing work inside a SQL function: a savepoint that is undone even after an interrupt.
 *
 * After sqlite3_interrupt(), SQLite refuses every statement until the outermost one ends, ROLLBACK
 * included. But when a statement that writes is interrupted, SQLite itself rolls the transaction
 * back. So one such statement, the fuse, is kept prepared, and is stepped in place of a ROLLBACK
 * that was refused. As with an interrupted INSERT, the caller's whole transaction goes with it. */
#ifndef SIEVE_HOST_TRANSACTION_H
#define SIEVE_HOST_TRANSACTION_H

#include "host/connection.h"

struct transaction {
  struct connection *connection;
  sqlite3_stmt *fuse;
  bool outermost; /* the caller had no transaction open */
};

/* On success, transaction_end() must follow. */
MUST_USE int transaction_begin(struct connection *connection, struct transaction *transaction,
                               struct error *error);

/* Runs a statement that changes the schema, which would otherwise spoil the fuse. */
MUST_USE int transaction_change_schema(struct transaction *transaction, const char *sql,
                                       struct error *error);

/* Keeps the work if `status` is SQLITE_OK, and otherwise undoes it. Returns the final status. */
MUST_USE int transaction_end(struct transaction *transaction, int status, struct error *error);

/* Whether the connection may see what another has written to a shared cache and not committed. It
 * says yes when it cannot tell. */
bool transaction_reads_uncommitted(const struct connection *connection);

/* When a statement that only reads runs out of memory or meets an I/O error, SQLite rolls back the
 * caller's transaction. Sieve shrugs off the failure of some such statements, which only cost it an
 * estimate or a shortcut, so the work around them takes the state first and confirms it last. Else
 * the caller's next write would be committed alone. Returns `status`, or an error in its place. */
unsigned transaction_state(const struct connection *connection);
MUST_USE int transaction_confirm(const struct connection *connection, unsigned state, int status,
                                 struct error *error);

#endif
