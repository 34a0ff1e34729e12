#include "host/connection.h"

#include <stdlib.h>
#include <string.h>

struct connection *connection_create(sqlite3 *db) {
  struct connection *connection = malloc(sizeof *connection);
  if (connection)
    *connection = (struct connection){.db = db,
                                      .references = 1,
                                      .batch_rows = BATCH_ROWS_LIMIT,
                                      .chunk_bytes = DEFAULT_CHUNK_BYTES,
                                      .pass_bytes = DEFAULT_PASS_BYTES};
  return connection;
}

struct connection *connection_retain(struct connection *connection) {
  connection->references++;
  return connection;
}

void connection_release(void *pointer) {
  struct connection *connection = pointer;
  if (--connection->references > 0)
    return;
  report_clear(&connection->profile);
  arena_clear(&connection->catalog_arena);
  arena_clear(&connection->lasting);
  buffer_free(&connection->decompositions);
  buffer_free(&connection->written_tables);
  free(connection->mentions);
  free(connection->histories);
  free(connection);
}

int connection_add_module(struct connection *connection, const char *name,
                          const sqlite3_module *module) {
  return sqlite3_create_module_v2(connection->db, name, module, connection_retain(connection),
                                  connection_release);
}

int connection_add_function(struct connection *connection, const char *name, int argument_count,
                            int flags, void (*function)(sqlite3_context *, int, sqlite3_value **)) {
  return sqlite3_create_function_v2(connection->db, name, argument_count, SQLITE_UTF8 | flags,
                                    connection_retain(connection), function, NULL, NULL,
                                    connection_release);
}

/* SQLite 3.40 has no sqlite3_is_interrupted(), but its tokenizer looks at the same flag whenever it
 * meets white space. */
bool connection_interrupted(struct connection *connection) {
  sqlite3_stmt *nothing = NULL;
  return sqlite3_prepare_v2(connection->db, " ", -1, &nothing, NULL) == SQLITE_INTERRUPT;
}

static bool is_interrupted(void *connection) {
  return connection_interrupted(connection);
}

struct interrupt connection_interrupt(struct connection *connection) {
  return (struct interrupt){is_interrupted, connection};
}

int connection_require_utf8(struct connection *connection, struct error *error) {
  if (connection->known_utf8)
    return SQLITE_OK;
  sqlite3_stmt *probe = NULL;
  int status =
      sqlite3_prepare_v2(connection->db, "SELECT CAST('a' AS BLOB) = x'61'", -1, &probe, NULL);
  if (status == SQLITE_OK)
    status = sqlite3_step(probe);
  if (status != SQLITE_ROW)
    connection_error(connection, status, error);
  else if (sqlite3_column_int(probe, 0))
    connection->known_utf8 = true;
  else
    error_set(error, SIEVE_DECLINED, "the database is UTF-16, and kernels order text as UTF-8");
  sqlite3_finalize(probe);
  return connection->known_utf8 ? SQLITE_OK : error->code;
}

/* SQLite makes a plain error of an interrupt that comes while a table is declared or connected. */
static bool hides_interrupt(sqlite3 *db, int status) {
  return status == SQLITE_ERROR &&
         strcmp(sqlite3_errmsg(db), sqlite3_errstr(SQLITE_INTERRUPT)) == 0;
}

int declare_table(sqlite3 *db, const char *sql, char **message) {
  int status = sqlite3_declare_vtab(db, sql);
  if (status != SQLITE_OK)
    *message = sqlite3_mprintf("%s", sqlite3_errmsg(db));
  return hides_interrupt(db, status) ? SQLITE_INTERRUPT : status;
}

int connection_error(struct connection *connection, int status, struct error *error) {
  if (hides_interrupt(connection->db, status))
    status = SQLITE_INTERRUPT;
  bool current = (sqlite3_errcode(connection->db) & 0xff) == (status & 0xff);
  /* A nested statement returns only the primary code, which hides whose the damage is. */
  if (current && status == SQLITE_CORRUPT)
    status = sqlite3_extended_errcode(connection->db);
  return error_set(error, status, "%s",
                   current ? sqlite3_errmsg(connection->db) : sqlite3_errstr(status));
}

static int public_code(const struct error *error) {
  return error->code == SIEVE_DECLINED ? SQLITE_ERROR : error->code;
}

void error_to_context(const struct error *error, sqlite3_context *context) {
  sqlite3_result_error(context, error->message, -1);
  sqlite3_result_error_code(context, public_code(error));
}

int error_to_table(const struct error *error, sqlite3_vtab *table) {
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = sqlite3_mprintf("%s", error->message);
  return public_code(error);
}
