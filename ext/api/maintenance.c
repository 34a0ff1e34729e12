/* sieve_check(table) and sieve_optimize(table), for every kind of table that offers them. */
#include "column/catalog.h"
#include "host/table_name.h"
#include "host/transaction.h"
#include "register.h"

enum chore {
  CHORE_CHECK,
  CHORE_OPTIMIZE
};

/* An ordinary table stands for all of its indexes. */
static int tend(struct connection *connection, enum chore chore, const char *schema,
                const char *name, struct error *error) {
  int tended = 0;
  struct source_table *table;
  for (int choice = 0; (table = catalog_find(connection, schema, name, choice)); choice++) {
    int (*method)(struct source_table *, struct error *) =
        chore == CHORE_CHECK ? table->check : table->optimize;
    source_tables_hold(connection);
    int status = method ? method(table, error) : SQLITE_OK;
    source_tables_release(connection);
    if (status != SQLITE_OK)
      return status;
    tended += method != NULL;
  }
  if (catalog_check(connection, error) != SQLITE_OK)
    return error->code;
  if (tended > 0)
    return SQLITE_OK;
  return error_set(error, SQLITE_ERROR, "%s is not a sieve table, and has no sieve_index", name);
}

static int find_and_tend(struct connection *connection, enum chore chore, const char *text,
                         struct error *error) {
  const char *schema, *name;
  int status = find_named_table(connection, text, &schema, &name, error);
  return status == SQLITE_OK ? tend(connection, chore, schema, name, error) : status;
}

static int run_chore(struct connection *connection, enum chore chore, const char *name,
                     struct error *error) {
  bool has_snapshot = !sqlite3_get_autocommit(connection->db) ||
                      sqlite3_txn_state(connection->db, NULL) == SQLITE_TXN_WRITE;
  if (chore == CHORE_CHECK && has_snapshot)
    return find_and_tend(connection, chore, name, error);
  struct transaction transaction;
  int status = transaction_begin(connection, &transaction, error);
  if (status != SQLITE_OK)
    return status;
  status = find_and_tend(connection, chore, name, error);
  /* Damage is a check's answer, and no reason to roll back. */
  bool is_answer = chore == CHORE_CHECK && (status & 0xff) == SQLITE_CORRUPT;
  int ending = transaction_end(&transaction, is_answer ? SQLITE_OK : status, error);
  return ending == SQLITE_OK ? status : ending;
}

static void answer(sqlite3_context *context, enum chore chore, sqlite3_value *argument) {
  struct error error;
  int status;
  if (sqlite3_value_type(argument) != SQLITE_TEXT)
    status = error_set(&error, SQLITE_ERROR, "%s takes the name of a table",
                       chore == CHORE_CHECK ? "sieve_check" : "sieve_optimize");
  else if (!sqlite3_value_text(argument))
    status = error_no_memory(&error);
  else
    status = run_chore(sqlite3_user_data(context), chore,
                       (const char *)sqlite3_value_text(argument), &error);
  if (status == SQLITE_OK)
    sqlite3_result_text(context, "ok", -1, SQLITE_STATIC);
  else if (chore == CHORE_CHECK && (status & 0xff) == SQLITE_CORRUPT)
    sqlite3_result_text(context, error.message, -1, SQLITE_TRANSIENT);
  else
    error_to_context(&error, context);
}

static void check(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  answer(context, CHORE_CHECK, arguments[0]);
}

static void optimize(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  answer(context, CHORE_OPTIMIZE, arguments[0]);
}

int maintenance_register(struct connection *connection) {
  int status = connection_add_function(connection, "sieve_check", 1, SQLITE_DIRECTONLY, check);
  if (status != SQLITE_OK)
    return status;
  return connection_add_function(connection, "sieve_optimize", 1, SQLITE_DIRECTONLY, optimize);
}
