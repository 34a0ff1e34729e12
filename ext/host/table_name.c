#include "host/table_name.h"

#include <string.h>

/* SQLite looks in temp, then in main, then in the attached databases. */
static const char *schema_in_search_order(sqlite3 *db, int index) {
  return sqlite3_db_name(db, index < 2 ? 1 - index : index);
}

static int probe(struct connection *connection, const char *schema, const char *name,
                 struct error *error) {
  char *sql = sqlite3_mprintf("SELECT 1 FROM \"%w\".\"%w\" WHERE 0", schema, name);
  if (!sql)
    return error_no_memory(error);
  int status = sqlite3_exec(connection->db, sql, NULL, NULL, NULL);
  sqlite3_free(sql);
  return status == SQLITE_OK ? status : connection_error(connection, status, error);
}

static bool is_missing(int status, const struct error *error) {
  return status == SQLITE_ERROR && sqlite3_strglob("no such table*", error->message) == 0;
}

int find_schema(struct connection *connection, const char **schema, const char *name,
                struct error *error) {
  if (*schema)
    return probe(connection, *schema, name, error);
  for (int i = 0; (*schema = schema_in_search_order(connection->db, i)); i++) {
    int status = probe(connection, *schema, name, error);
    if (!is_missing(status, error))
      return status;
  }
  return error_set(error, SQLITE_ERROR, "no such table: %s", name);
}

int find_named_table(struct connection *connection, const char *text, const char **schema,
                     const char **name, struct error *error) {
  *schema = NULL;
  *name = text;
  int status = find_schema(connection, schema, text, error);
  const char *dot = strchr(text, '.');
  if (!dot || !is_missing(status, error))
    return status;
  size_t length = (size_t)(dot - text);
  *name = dot + 1;
  for (int i = 0; (*schema = sqlite3_db_name(connection->db, i)); i++)
    if (strlen(*schema) == length && sqlite3_strnicmp(*schema, text, (int)length) == 0)
      return probe(connection, *schema, *name, error);
  return status;
}
