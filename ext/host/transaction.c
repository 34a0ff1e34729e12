#include "host/transaction.h"

#include <stddef.h>

/* It changes nothing and needs no table, yet SQLite counts it as a write. It also yields a row, so
 * it can be left running. */
static int prepare_fuse(struct connection *connection, sqlite3_stmt **fuse, struct error *error) {
  int status = sqlite3_prepare_v2(connection->db, "PRAGMA main.journal_mode", -1, fuse, NULL);
  return status == SQLITE_OK ? status : connection_error(connection, status, error);
}

static int run(const struct transaction *transaction, const char *sql) {
  return sqlite3_exec(transaction->connection->db, sql, NULL, NULL, NULL);
}

static void undo(struct transaction *transaction) {
  int status = run(transaction, transaction->outermost ? "ROLLBACK" : "ROLLBACK TO sieve_work");
  if (status == SQLITE_NOMEM) /* the fuse needs no memory */
    sqlite3_interrupt(transaction->connection->db);
  if (status == SQLITE_INTERRUPT || status == SQLITE_NOMEM)
    sqlite3_step(transaction->fuse);
  sqlite3_finalize(transaction->fuse);
  if (status == SQLITE_OK && !transaction->outermost)
    run(transaction, "RELEASE sieve_work");
}

int transaction_begin(struct connection *connection, struct transaction *transaction,
                      struct error *error) {
  *transaction = (struct transaction){.connection = connection,
                                      .outermost = sqlite3_get_autocommit(connection->db)};
  int status = prepare_fuse(connection, &transaction->fuse, error);
  if (status != SQLITE_OK)
    return status;
  status = run(transaction, "SAVEPOINT sieve_work");
  if (status == SQLITE_OK)
    return status;
  if (status == SQLITE_BUSY)
    error_set(error, SQLITE_ERROR,
              "another statement is writing on this connection; call this function from a SELECT "
              "of its own");
  else
    connection_error(connection, status, error);
  if (status == SQLITE_INTERRUPT) /* a progress handler may object after the savepoint is made */
    undo(transaction);
  else
    sqlite3_finalize(transaction->fuse);
  return error->code;
}

/* A change of schema expires every statement that is not running, and an interrupt could come
 * before a new fuse is prepared. So the old one is left running until then. */
int transaction_change_schema(struct transaction *transaction, const char *sql,
                              struct error *error) {
  int status = transaction->fuse ? sqlite3_step(transaction->fuse) : SQLITE_ROW;
  if (status == SQLITE_ROW)
    status = run(transaction, sql);
  if (status != SQLITE_OK)
    return connection_error(transaction->connection, status, error);
  sqlite3_stmt *fuse = NULL;
  status = prepare_fuse(transaction->connection, &fuse, error);
  if (status == SQLITE_OK) {
    sqlite3_finalize(transaction->fuse);
    transaction->fuse = fuse;
  }
  return status;
}

/* An outermost RELEASE that fails would roll back, spoiling the fuse, and then open a transaction
 * again. COMMIT does not. */
int transaction_end(struct transaction *transaction, int status, struct error *error) {
  if (status == SQLITE_OK) {
    status = run(transaction, transaction->outermost ? "COMMIT" : "RELEASE sieve_work");
    if (status != SQLITE_OK)
      connection_error(transaction->connection, status, error);
  }
  if (status == SQLITE_OK)
    sqlite3_finalize(transaction->fuse);
  else
    undo(transaction);
  return status;
}

bool transaction_reads_uncommitted(const struct connection *connection) {
  sqlite3_stmt *flag = NULL;
  sqlite3_prepare_v2(connection->db, "PRAGMA read_uncommitted", -1, &flag, NULL);
  bool is_off = flag && sqlite3_step(flag) == SQLITE_ROW && !sqlite3_column_int(flag, 0);
  sqlite3_finalize(flag);
  return !is_off;
}

unsigned transaction_state(const struct connection *connection) {
  bool begun = !sqlite3_get_autocommit(connection->db);
  bool writes = sqlite3_txn_state(connection->db, NULL) == SQLITE_TXN_WRITE;
  return (unsigned)begun | (unsigned)writes << 1;
}

int transaction_confirm(const struct connection *connection, unsigned state, int status,
                        struct error *error) {
  if (status > SQLITE_OK || state == 0 || (state & ~transaction_state(connection)) == 0)
    return status;
  return error_set(error, SQLITE_ABORT_ROLLBACK,
                   "SQLite rolled the transaction back, for lack of memory or after an I/O error");
}
