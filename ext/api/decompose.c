/* sieve_decompose(table, column, bits): sets a column's split by hand. */
#include "column/catalog.h"
#include "host/table_name.h"
#include "plan/placement/decomposition.h"
#include "register.h"

enum {
  MOST_BITS = 64
};

/* All indexes of a table share its splits, so the first that has the column will do. */
static int set_split(struct connection *connection, const char *schema, const char *name,
                     const char *column, int bits, struct error *error) {
  struct source_table *table;
  int choice = 0;
  for (; (table = catalog_find(connection, schema, name, choice)); choice++)
    for (int i = 0; i < table->column_count; i++)
      if (sqlite3_stricmp(table->columns[i].name, column) == 0)
        return decomposition_set(connection, table, i, bits, error);
  if (catalog_check(connection, error) != SQLITE_OK)
    return error->code;
  if (choice == 0)
    return error_set(error, SQLITE_ERROR, "%s is not a sieve table, and has no sieve_index", name);
  return error_set(error, SQLITE_ERROR, "Sieve holds no column %s of %s", column, name);
}

static int run(struct connection *connection, sqlite3_value **arguments, struct error *error) {
  if (sqlite3_value_type(arguments[0]) != SQLITE_TEXT ||
      sqlite3_value_type(arguments[1]) != SQLITE_TEXT)
    return error_set(error, SQLITE_ERROR, "it takes the names of a table and a column");
  int type = sqlite3_value_numeric_type(arguments[2]);
  int64_t bits = sqlite3_value_int64(arguments[2]);
  if (type != SQLITE_NULL && (type != SQLITE_INTEGER || bits < 1 || bits > MOST_BITS))
    return error_set(error, SQLITE_ERROR,
                     "bits must be an integer from 1 to %d, or NULL for automatic", MOST_BITS);
  const char *text = (const char *)sqlite3_value_text(arguments[0]);
  const char *column = (const char *)sqlite3_value_text(arguments[1]);
  if (!text || !column)
    return error_no_memory(error);
  const char *schema, *name;
  int status = find_named_table(connection, text, &schema, &name, error);
  return status == SQLITE_OK ? set_split(connection, schema, name, column, (int)bits, error)
                             : status;
}

static void decompose(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  struct error error;
  if (run(sqlite3_user_data(context), arguments, &error) == SQLITE_OK) {
    sqlite3_result_value(context, arguments[2]);
    return;
  }
  error_set(&error, error.code, "sieve_decompose: %s", error.message);
  error_to_context(&error, context);
}

int decompose_register(struct connection *connection) {
  return connection_add_function(connection, "sieve_decompose", 3, SQLITE_DIRECTONLY, decompose);
}
