#include "api/prepare.h"

#include "front/mentions.h"
#include "front/token.h"
#include "host/deserialize.h"
#include "host/transaction.h"
#include "index/upkeep.h"
#include "rewrite/named_files.h"
#include "rewrite/rewrite.h"
#include "rewrite/translation_cache.h"
#include "sieve.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Slots are reused and never freed, so finding one takes no lock. Only the thread that holds a
 * connection's mutex changes or reads the `connection` of its slot. */
struct slot {
  _Atomic(sqlite3 *) db; /* NULL if it is free */
  struct connection *connection;
  struct slot *next;
};

static _Atomic(struct slot *) buckets[61];

static _Atomic(struct slot *) *bucket_of(const sqlite3 *db) {
  return &buckets[(uintptr_t)db % COUNT_OF(buckets)];
}

static struct slot *claim_slot(sqlite3 *db) {
  _Atomic(struct slot *) *bucket = bucket_of(db);
  struct slot *slot = *bucket;
  for (; slot; slot = slot->next)
    if (atomic_compare_exchange_strong(&slot->db, &(sqlite3 *){NULL}, db))
      return slot;
  if (!(slot = calloc(1, sizeof *slot)))
    return NULL;
  slot->db = db;
  while (!atomic_compare_exchange_weak(bucket, &slot->next, slot))
    continue;
  return slot;
}

static void free_slot(void *pointer) {
  struct slot *slot = pointer;
  connection_release(slot->connection);
  slot->db = NULL;
}

static void refuse_call(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  sqlite3_result_error(context, "sieve_prepare() is a C function: in SQL, use sieve_rewrite()", -1);
}

/* SQLite frees the slot when it drops the function, as the connection closes. */
int prepare_register(struct connection *connection) {
  struct slot *slot = claim_slot(connection->db);
  if (!slot)
    return SQLITE_NOMEM;
  slot->connection = connection_retain(connection);
  return sqlite3_create_function_v2(connection->db, "sieve_prepare", -1, SQLITE_UTF8, slot,
                                    refuse_call, NULL, NULL, free_slot);
}

struct connection *registered_connection(const sqlite3 *db) {
  for (struct slot *slot = *bucket_of(db); slot; slot = slot->next)
    if (slot->db == db)
      return slot->connection;
  return NULL;
}

static int fail_prepared(struct connection *connection, sqlite3_stmt **statement,
                         const struct error *error) {
  sqlite3_finalize(*statement);
  *statement = NULL;
  return translation_cache_raise(connection, error);
}

static int rewrite_prepared(struct connection *connection, sqlite3_stmt **statement,
                            unsigned flags) {
  const char *sql = sqlite3_sql(*statement);
  bool creates = token_is(token_next(sql), "CREATE");
  struct error error;
  unsigned state = transaction_state(connection);
  int status = mentions_served_table(connection, sql)
                   ? rewrite_in_place(connection, statement, REWRITE_QUERY, flags, &error)
                   : SQLITE_OK;
  if (transaction_confirm(connection, state, status, &error) != SQLITE_OK)
    return fail_prepared(connection, statement, &error);
  if (creates)
    mentions_forget(connection); /* it may make a view of a table that Sieve serves */
  return SQLITE_OK;
}

/* Most connections name no file, and then only a failure is a reason to look for one. */
static int prepare_with_files(sqlite3 *db, const char *sql, int length, unsigned flags,
                              sqlite3_stmt **statement, const char **tail) {
  struct connection *connection = registered_connection(db);
  if (connection)
    deserialize_notice(connection);
  int status = sqlite3_prepare_v3(db, sql, length, flags, statement, tail);
  bool may_be_outdated = status == SQLITE_OK && *statement && connection && connection->names_files;
  if (!may_be_outdated && (!connection || status != SQLITE_ERROR))
    return status;
  struct error error;
  if (status == SQLITE_ERROR && connection_error(connection, status, &error) == SQLITE_INTERRUPT)
    return fail_prepared(connection, statement, &error);
  bool found;
  if (named_files_provide(connection, may_be_outdated ? sqlite3_sql(*statement) : sql,
                          may_be_outdated ? -1 : length, &found, &error) != SQLITE_OK)
    return fail_prepared(connection, statement, &error);
  if (!found)
    return status;
  sqlite3_finalize(*statement);
  return sqlite3_prepare_v3(db, sql, length, flags, statement, tail);
}

int sieve_prepare(sqlite3 *db, const char *sql, int length, unsigned int flags,
                  sqlite3_stmt **statement, const char **tail) {
  if (!sqlite3_api || !db) {
    if (statement)
      *statement = NULL;
    return SQLITE_MISUSE;
  }
  sqlite3_mutex *mutex = sqlite3_db_mutex(db);
  sqlite3_mutex_enter(mutex);
  int status = prepare_with_files(db, sql, length, flags, statement, tail);
  sqlite3_mutex_leave(mutex);
  const char *text = status == SQLITE_OK ? sqlite3_sql(*statement) : NULL;
  const char *tables = text ? skip_to_tables(text) : NULL;
  bool writes = text && !sqlite3_stmt_readonly(*statement);
  if (!tables && !writes)
    return status;
  sqlite3_mutex_enter(mutex);
  struct connection *connection = registered_connection(db);
  struct error error;
  if (connection && writes && upkeep_before_statement(connection, text, &error) != SQLITE_OK)
    status = fail_prepared(connection, statement, &error);
  else if (connection && tables &&
           (connection->offload == OFFLOAD_ALWAYS || !mentions_nothing(connection, tables)))
    status = rewrite_prepared(connection, statement, flags);
  sqlite3_mutex_leave(mutex);
  return status;
}
