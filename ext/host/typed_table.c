#include "host/typed_table.h"

#include "base/hash.h"
#include "host/eponymous.h"

#include <stdlib.h>
#include <string.h>

/* What one function's xConnect is told. */
struct signature {
  int column_count, argument_count;
  char schema[];
};

/* SQLite takes the word HIDDEN in a virtual table's type for its own. */
static const char *type_to_declare(const struct column_type *type) {
  const char *declared = type->declared ? type->declared : "";
  bool usable =
      affinity_of_type(declared) == type->affinity && sqlite3_strlike("%hidden%", declared, 0) != 0;
  return usable ? declared : affinity_type(type->affinity);
}

void typed_table_print_type(sqlite3_str *sql, const struct column_type *type) {
  const char *declared = type_to_declare(type);
  if (*declared)
    sqlite3_str_appendf(sql, " \"%w\"", declared);
  if (type->collation && sqlite3_stricmp(type->collation, "BINARY") != 0)
    sqlite3_str_appendf(sql, " COLLATE \"%w\"", type->collation);
}

static const char *make_schema(struct arena *arena, const struct typed_family *family,
                               const struct column_type *types, int count) {
  sqlite3_str *sql = arena_builder(arena);
  sqlite3_str_appendall(sql, "CREATE TABLE x(");
  for (int i = 0; i < count; i++) {
    sqlite3_str_appendf(sql, "%s%d", family->column_prefix, i);
    typed_table_print_type(sql, &types[i]);
    sqlite3_str_appendall(sql, ", ");
  }
  for (int i = 0; i < family->argument_count; i++)
    sqlite3_str_appendf(sql, "%s%s_%d HIDDEN", i > 0 ? ", " : "", family->name, i);
  sqlite3_str_appendall(sql, ")");
  return arena_text(arena, sql);
}

const char *typed_table_name(struct connection *connection, struct arena *arena,
                             const struct typed_family *family, const struct column_type *types,
                             int count) {
  const char *schema = make_schema(arena, family, types, count);
  size_t length = strlen(schema);
  struct hash identity = hash_bytes(schema, length);
  const char *name =
      arena_printf(arena, "%s_%016llx%016llx", family->name, identity.high, identity.low);
  if (eponymous_exists(connection, name))
    return name;

  size_t size = sizeof(struct signature) + length + 1;
  struct signature *signature = arena_array(arena, size, 1);
  *signature = (struct signature){count, family->argument_count};
  memcpy(signature->schema, schema, length + 1);
  int status = eponymous_add(connection, name, family->module, signature, size);
  if (status != SQLITE_OK)
    arena_fail(arena, status, "%s", sqlite3_errstr(status));
  return name;
}

int typed_table_connect(sqlite3 *db, void *context, int count, const char *const *arguments,
                        sqlite3_vtab **result, char **message) {
  (void)count, (void)arguments;
  const void *detail;
  struct connection *connection = eponymous_connect(context, &detail);
  const struct signature *signature = detail;
  int status = declare_table(db, signature->schema, message);
  if (status == SQLITE_OK)
    status = sqlite3_vtab_config(db, SQLITE_VTAB_DIRECTONLY);
  if (status != SQLITE_OK)
    return status;
  struct typed_table *table = malloc(sizeof *table);
  if (!table)
    return SQLITE_NOMEM;
  *table = (struct typed_table){.connection = connection,
                                .column_count = signature->column_count,
                                .argument_count = signature->argument_count};
  *result = &table->base;
  return SQLITE_OK;
}

int typed_table_disconnect(sqlite3_vtab *table) {
  free(table);
  return SQLITE_OK;
}

static int find_equality(const sqlite3_index_info *index, int column) {
  for (int i = 0; i < index->nConstraint; i++) {
    const struct sqlite3_index_constraint *constraint = &index->aConstraint[i];
    if (constraint->usable && constraint->iColumn == column &&
        constraint->op == SQLITE_INDEX_CONSTRAINT_EQ)
      return i;
  }
  return -1;
}

int typed_table_use_arguments(sqlite3_vtab *base, sqlite3_index_info *index) {
  const struct typed_table *table = (struct typed_table *)base;
  for (int argument = 0; argument < table->argument_count; argument++) {
    int found = find_equality(index, table->column_count + argument);
    if (found < 0)
      return SQLITE_CONSTRAINT;
    index->aConstraintUsage[found] = (struct sqlite3_index_constraint_usage){argument + 1, 1};
  }
  return SQLITE_OK;
}
