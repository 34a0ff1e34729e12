#include "index/upkeep.h"

#include "column/catalog.h"
#include "front/token.h"
#include "host/nested.h"
#include "host/table_name.h"
#include "host/transaction.h"
#include "index/index.h"

#include <string.h>

struct upkeep {
  struct connection *connection;
  struct arena arena;
  struct token schema_token, name_token; /* read if there is no name yet */
  const char *schema, *name;
  bool is_put_off;
};

void upkeep_forget(struct connection *connection) {
  buffer_free(&connection->written_tables);
}

static bool has_had_turn(const struct connection *connection, struct hash table) {
  const struct hash *known = (const void *)connection->written_tables.bytes;
  for (size_t i = 0; i < connection->written_tables.length / sizeof *known; i++)
    if (hash_equal(known[i], table))
      return true;
  return false;
}

/* SQLite does not wait for the write lock in a transaction that has read. So after a plain BEGIN,
 * even a look at the index could cause the application's write to fail with SQLITE_BUSY. */
static bool may_read(sqlite3 *db) {
  const char *schema;
  for (int i = 0; !sqlite3_get_autocommit(db) && (schema = sqlite3_db_name(db, i)); i++)
    if (strcmp(schema, "temp") != 0 && sqlite3_db_readonly(db, schema) == 0 &&
        sqlite3_txn_state(db, schema) == SQLITE_TXN_NONE)
      return false;
  return true;
}

/* A rollback that undoes a change to the schema stops every statement that is reading a table. */
static bool has_open_query(sqlite3 *db) {
  for (sqlite3_stmt *each = sqlite3_next_stmt(db, NULL); each; each = sqlite3_next_stmt(db, each))
    if (sqlite3_stmt_busy(each) && sqlite3_data_count(each) > 0)
      return true;
  return false;
}

static const char *next_loose_index(struct upkeep *upkeep, int *choice) {
  struct source_table *table;
  while ((table = catalog_find(upkeep->connection, upkeep->schema, upkeep->name, (*choice)++))) {
    const char *name = arena_printf(&upkeep->arena, "%s.%s", table->schema, table->name);
    if (index_is_loose(table))
      return name;
  }
  arena_check(&upkeep->arena, catalog_check(upkeep->connection, upkeep->arena.error));
  return NULL;
}

/* It goes through SQL, since in defensive mode only a running statement may write shadow tables. */
static void optimize_loose_indexes(void *context) {
  struct upkeep *upkeep = context;
  struct connection *connection = upkeep->connection;
  struct arena *arena = &upkeep->arena;
  if (!upkeep->name) {
    upkeep->name = token_name(arena, upkeep->name_token);
    upkeep->schema = upkeep->schema_token.start ? token_name(arena, upkeep->schema_token) : NULL;
  }
  if (!catalog_may_serve(connection, upkeep->name))
    return;
  arena_check(arena, find_schema(connection, &upkeep->schema, upkeep->name, arena->error));
  const char *index;
  for (int choice = 0; (index = next_loose_index(upkeep, &choice));) {
    if (has_open_query(connection->db))
      arena_fail(arena, SQLITE_LOCKED, "a query is open");
    execute_in_arena(connection, arena, arena_printf(arena, "SELECT sieve_optimize(%Q)", index));
  }
}

static int take_turn(struct upkeep *upkeep, struct hash table, struct error *error) {
  struct connection *connection = upkeep->connection;
  if (has_had_turn(connection, table))
    return SQLITE_OK;
  upkeep->is_put_off = !may_read(connection->db);
  if (upkeep->is_put_off)
    return SQLITE_OK;
  unsigned state = transaction_state(connection);
  int kind = arena_run(&upkeep->arena, optimize_loose_indexes, upkeep, error) & 0xff;
  arena_clear(&upkeep->arena);
  if (kind == SQLITE_INTERRUPT)
    return kind;
  upkeep->is_put_off = kind == SQLITE_BUSY || kind == SQLITE_LOCKED;
  if (!upkeep->is_put_off)
    buffer_append(&connection->written_tables, &table, sizeof table);
  return transaction_confirm(connection, state, SQLITE_OK, error);
}

int upkeep_before_writing(struct connection *connection, const char *schema, const char *name,
                          struct error *error) {
  struct upkeep upkeep = {connection, .schema = schema, .name = name};
  struct hash table = hash_bytes(name, strlen(name));
  return take_turn(&upkeep, schema ? hash_extend(table, schema, strlen(schema)) : table, error);
}

/* The first token of the name of the table that a statement writes, or its end. */
static struct token find_target(const char *sql) {
  struct token token = token_next(sql);
  if (token_is(token, "WITH"))
    for (int open = 0; token.kind != TOKEN_END &&
                       (open > 0 || !token_is_among(token, "SELECT INSERT REPLACE UPDATE DELETE"));
         token = token_next(token.end))
      open += token_is(token, "(") - token_is(token, ")");
  if (!token_is_among(token, "INSERT REPLACE UPDATE DELETE"))
    return token_next("");
  token = token_next(token.end);
  if (token_is(token, "OR"))
    token = token_next(token_next(token.end).end);
  return token_is_among(token, "INTO FROM") ? token_next(token.end) : token;
}

static bool is_name(struct token token) {
  return token.kind == TOKEN_WORD || token.kind == TOKEN_QUOTED || token.kind == TOKEN_STRING;
}

static int serve_statement(struct upkeep *upkeep, const char *sql, struct error *error) {
  struct token first = find_target(sql), dot = token_next(first.end);
  upkeep->name_token = first;
  if (token_is(dot, ".")) {
    upkeep->schema_token = first;
    upkeep->name_token = token_next(dot.end);
  }
  if (!is_name(first) || !is_name(upkeep->name_token))
    return SQLITE_OK;
  size_t length = (size_t)(upkeep->name_token.end - first.start);
  return take_turn(upkeep, hash_bytes(first.start, length), error);
}

int upkeep_before_statement(struct connection *connection, const char *sql, struct error *error) {
  return serve_statement(&(struct upkeep){.connection = connection}, sql, error);
}

static void upkeep_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  struct upkeep upkeep = {.connection = sqlite3_user_data(context)};
  struct error error;
  if (sqlite3_value_type(arguments[0]) != SQLITE_TEXT)
    sqlite3_result_error(context, "sieve_upkeep takes the text of a statement", -1);
  else if (!sqlite3_value_text(arguments[0]))
    sqlite3_result_error_nomem(context);
  else if (serve_statement(&upkeep, (const char *)sqlite3_value_text(arguments[0]), &error) !=
           SQLITE_OK)
    error_to_context(&error, context);
  else
    sqlite3_result_int(context, !upkeep.is_put_off);
}

int upkeep_register(struct connection *connection) {
  return connection_add_function(connection, "sieve_upkeep", 1, SQLITE_DIRECTONLY, upkeep_function);
}
