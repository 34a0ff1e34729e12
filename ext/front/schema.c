#include "front/schema.h"

#include "column/catalog.h"

#include <stdlib.h>
#include <string.h>

/* A statement over one database that does nothing. SQLite counts how often it prepares it again. */
struct canary {
  const char *database;
  sqlite3_stmt *statement;
};

struct answer {
  const char *schema, *name; /* as asked */
  const struct schema_table *table;
};

struct schema {
  struct connection *connection;
  int references;
  struct arena arena;
  struct canary *canaries;
  int canary_count;
  struct answer *answers;
  int answer_count;
};

/* One question, and the statements that answer it. */
struct lookup {
  struct schema *schema;
  struct answer answer;
  sqlite3_stmt *objects, *columns;
};

struct schema *schema_create(struct connection *connection) {
  struct schema *schema = malloc(sizeof *schema);
  if (schema)
    *schema = (struct schema){.connection = connection, .references = 1};
  return schema;
}

struct schema *schema_retain(struct schema *schema) {
  schema->references++;
  return schema;
}

void schema_release(void *pointer) {
  struct schema *schema = pointer;
  if (!schema || --schema->references > 0)
    return;
  arena_clear(&schema->arena);
  free(schema);
}

bool schema_is_current(struct schema *schema) {
  for (int i = 0; i < schema->canary_count; i++) {
    sqlite3_stmt *statement = schema->canaries[i].statement;
    bool ran = sqlite3_step(statement) == SQLITE_DONE;
    sqlite3_reset(statement);
    if (!ran || sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_REPREPARE, false) > 0)
      return false;
  }
  return true;
}

static const char *copy_text(struct arena *arena, const char *text) {
  return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

static void watch(struct schema *schema, const char *database) {
  struct arena *arena = &schema->arena;
  for (int i = 0; i < schema->canary_count; i++)
    if (strcmp(schema->canaries[i].database, database) == 0)
      return;
  const char *sql = arena_printf(arena, "SELECT 1 FROM \"%w\".sqlite_master LIMIT 0", database);
  struct canary canary = {copy_text(arena, database),
                          prepare_in_arena(schema->connection, arena, sql)};
  step_in_arena(schema->connection, arena, canary.statement);
  sqlite3_reset(canary.statement);
  sqlite3_stmt_status(canary.statement, SQLITE_STMTSTATUS_REPREPARE, true);
  ARENA_PUSH(arena, schema->canaries, schema->canary_count, canary);
}

/* Prepares a statement in place of the one in `slot`. */
static sqlite3_stmt *ask(struct lookup *lookup, sqlite3_stmt **slot, const char *format,
                         const char *database, const char *name) {
  struct connection *connection = lookup->schema->connection;
  struct arena *arena = &lookup->schema->arena;
  const char *sql = arena_printf(arena, format, database, name);
  sqlite3_finalize(*slot);
  int status = sqlite3_prepare_v2(connection->db, sql, -1, slot, NULL);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
  return *slot;
}

static bool next_row(struct lookup *lookup, sqlite3_stmt *statement) {
  return step_in_arena(lookup->schema->connection, &lookup->schema->arena, statement);
}

static const char *collation_of(struct schema *schema, const struct schema_table *table,
                                const char *column) {
  const char *collation = NULL;
  if (!table->schema || table->view_sql)
    return NULL;
  int status = sqlite3_table_column_metadata(schema->connection->db, table->schema, table->name,
                                             column, NULL, &collation, NULL, NULL, NULL);
  if (status != SQLITE_OK)
    arena_check(&schema->arena, connection_error(schema->connection, status, schema->arena.error));
  return sqlite3_stricmp(collation, "BINARY") == 0 ? NULL : copy_text(&schema->arena, collation);
}

static bool has_rowid(struct schema *schema, const struct schema_table *table) {
  static const char *const names[] = {"rowid", "oid", "_rowid_"};
  for (int i = 0; i < COUNT_OF(names) && table->schema && !table->view_sql; i++) {
    int status = sqlite3_table_column_metadata(schema->connection->db, table->schema, table->name,
                                               names[i], NULL, NULL, NULL, NULL, NULL);
    if (status == SQLITE_NOMEM)
      arena_check(&schema->arena, error_no_memory(schema->arena.error));
    if (status != SQLITE_OK)
      return false;
  }
  return !table->view_sql;
}

static void read_columns(struct lookup *lookup, struct schema_table *table, bool strict) {
  enum {
    NAME = 1,
    TYPE = 2,
    KEY = 5,
    HIDDEN = 6
  };
  struct arena *arena = &lookup->schema->arena;
  sqlite3_stmt *row = ask(lookup, &lookup->columns, "PRAGMA \"%w\".table_xinfo(%Q)",
                          table->schema ? table->schema : "main", table->name);
  int hidden_count = 0, key_count = 0;
  const char *integer_key = NULL;
  while (next_row(lookup, row)) {
    struct column_type column = {.name = copy_column(arena, row, NAME),
                                 .declared = copy_column(arena, row, TYPE)};
    column.collation = collation_of(lookup->schema, table, column.name);
    bool any = strict && sqlite3_stricmp(column.declared, "ANY") == 0;
    column.affinity = any ? AFFINITY_BLOB : affinity_of_type(column.declared);
    key_count += sqlite3_column_int(row, KEY) > 0;
    if (sqlite3_column_int(row, KEY) > 0 && !sqlite3_stricmp(column.declared, "INTEGER"))
      integer_key = column.name;
    ARENA_PUSH(arena, table->columns, table->column_count, column);
    ARENA_PUSH(arena, table->hidden, hidden_count, sqlite3_column_int(row, HIDDEN) == 1);
  }
  if (table->column_count == 0)
    arena_fail(arena, SIEVE_DECLINED, "Sieve cannot find the columns of %s", table->name);
  if (has_rowid(lookup->schema, table))
    table->rowid_name = key_count == 1 && integer_key ? integer_key : "rowid";
}

static struct btree read_btree(struct lookup *lookup, const struct schema_table *table,
                               const char *name) {
  enum {
    COLUMN = 1,
    DESCENDING = 3,
    COLLATION,
    KEY
  };
  struct arena *arena = &lookup->schema->arena;
  struct btree btree = {.name = name};
  sqlite3_stmt *row =
      ask(lookup, &lookup->columns, "PRAGMA \"%w\".index_xinfo(%Q)", table->schema, name);
  while (next_row(lookup, row) && sqlite3_column_int(row, KEY)) {
    int index = sqlite3_column_int(row, COLUMN);
    struct btree_column column = {index < table->column_count ? index : -1,
                                  copy_column(arena, row, COLLATION),
                                  sqlite3_column_int(row, DESCENDING)};
    ARENA_PUSH(arena, btree.columns, btree.column_count, column);
  }
  return btree;
}

static void note_access(struct schema_table *table, const struct btree *btree, bool unique) {
  int column = btree->column_count > 0 ? btree->columns[0].index : -1;
  if (column < 0 || table->access[column] == ACCESS_UNIQUE)
    return;
  const char *collation = table->columns[column].collation;
  if (sqlite3_stricmp(btree->columns[0].collation, collation ? collation : "BINARY") == 0)
    table->access[column] = unique && btree->column_count == 1 ? ACCESS_UNIQUE : ACCESS_INDEX;
}

static void read_indexes(struct lookup *lookup, struct schema_table *table) {
  enum {
    NAME = 1,
    UNIQUE,
    ORIGIN,
    PARTIAL
  };
  struct arena *arena = &lookup->schema->arena;
  table->access = arena_array(arena, table->column_count, sizeof *table->access);
  for (int i = 0; i < table->column_count; i++)
    if (table->columns[i].name == table->rowid_name)
      table->access[i] = ACCESS_UNIQUE;
  sqlite3_stmt *row =
      ask(lookup, &lookup->objects, "PRAGMA \"%w\".index_list(%Q)", table->schema, table->name);
  while (next_row(lookup, row)) {
    bool partial = sqlite3_column_int(row, PARTIAL);
    const char *name = copy_column(arena, row, NAME);
    if (partial && sqlite3_strlike("%\\_sieveguard", name, '\\') == 0)
      continue; /* a sieve_index's, which is empty */
    struct btree btree = read_btree(lookup, table, name);
    btree.partial = partial;
    ARENA_PUSH(arena, table->btrees, table->btree_count, btree);
    if (strcmp(text_column(arena, row, ORIGIN), "pk") == 0)
      table->primary = memcpy(ARENA_NEW(arena, struct btree), &btree, sizeof btree);
    if (!partial)
      note_access(table, &btree, sqlite3_column_int(row, UNIQUE));
  }
}

static struct schema_table *find_in(struct lookup *lookup, const char *database) {
  struct schema *schema = lookup->schema;
  struct arena *arena = &schema->arena;
  if (sqlite3_db_readonly(schema->connection->db, database) < 0)
    return NULL; /* temp, before its first use, which will make SQLite prepare everything again */
  watch(schema, database);
  sqlite3_stmt *row = ask(lookup, &lookup->objects,
                          "SELECT name, type = 'view', sql, rootpage > 0 FROM \"%w\".sqlite_master "
                          "WHERE name = %Q COLLATE NOCASE AND type IN ('table', 'view')",
                          database, lookup->answer.name);
  if (!next_row(lookup, row))
    return NULL;
  struct schema_table *table = ARENA_NEW(arena, struct schema_table);
  table->schema = copy_text(arena, database);
  table->name = copy_column(arena, row, 0);
  table->sql_name = arena_printf(arena, "\"%w\".\"%w\"", database, table->name);
  const char *sql = text_column(arena, row, 2), *options = strrchr(sql, ')');
  if (sqlite3_column_int(row, 1))
    table->view_sql = copy_text(arena, sql);
  read_columns(lookup, table, options && sqlite3_strlike("%strict%", options, 0) == 0);
  if (sqlite3_column_int(row, 3))
    read_indexes(lookup, table);
  table->served = catalog_find(schema->connection, database, table->name, 0) != NULL;
  arena_check(arena, catalog_check(schema->connection, arena->error));
  return table;
}

/* A table that no schema lists: a table-valued function, or sqlite_schema itself. */
static struct schema_table *find_unlisted(struct lookup *lookup) {
  static const char *const plain[] = {"json%each", "json%tree", "generate_series", "pragma_%"};
  struct arena *arena = &lookup->schema->arena;
  struct schema_table *table = ARENA_NEW(arena, struct schema_table);
  table->name = copy_text(arena, lookup->answer.name);
  table->sql_name = lookup->answer.schema
                        ? arena_printf(arena, "\"%w\".\"%w\"", lookup->answer.schema, table->name)
                        : arena_printf(arena, "\"%w\"", table->name);
  table->opaque = true;
  for (int i = 0; i < COUNT_OF(plain); i++)
    table->opaque &= sqlite3_strlike(plain[i], table->name, 0) != 0;
  read_columns(lookup, table, false);
  return table;
}

static void find_table(void *context) {
  struct lookup *lookup = context;
  struct schema *schema = lookup->schema;
  struct answer *answer = &lookup->answer;
  const char *database;
  /* SQLite looks in temp, which is database 1, before main. */
  for (int i = 0;
       !answer->table && (database = sqlite3_db_name(schema->connection->db, i < 2 ? 1 - i : i));
       i++)
    if (!answer->schema || sqlite3_stricmp(answer->schema, database) == 0)
      answer->table = find_in(lookup, database);
  if (!answer->table)
    answer->table = find_unlisted(lookup);
  answer->schema = copy_text(&schema->arena, answer->schema);
  answer->name = copy_text(&schema->arena, answer->name);
  ARENA_PUSH(&schema->arena, schema->answers, schema->answer_count, *answer);
}

const struct schema_table *schema_find(struct schema *schema, struct arena *arena,
                                       const char *schema_name, const char *name) {
  for (int i = 0; i < schema->answer_count; i++) {
    const struct answer *known = &schema->answers[i];
    if (sqlite3_stricmp(known->name, name) == 0 && sqlite3_stricmp(known->schema, schema_name) == 0)
      return known->table;
  }
  struct lookup lookup = {.schema = schema, .answer = {schema_name, name}};
  int status = arena_run(&schema->arena, find_table, &lookup, arena->error);
  sqlite3_finalize(lookup.objects);
  sqlite3_finalize(lookup.columns);
  arena_check(arena, status);
  return lookup.answer.table;
}

static void read_functions(struct function_list *list, struct connection *connection,
                           struct arena *arena) {
  enum {
    NAME,
    BUILT_IN,
    TYPE,
    ARGUMENTS = 4,
    FLAGS
  };
  sqlite3_stmt *row = prepare_in_arena(connection, arena, "PRAGMA function_list");
  while (step_in_arena(connection, arena, row)) {
    struct function function = {.name = copy_column(arena, row, NAME),
                                .argument_count = sqlite3_column_int(row, ARGUMENTS),
                                .aggregate = *text_column(arena, row, TYPE) != 's',
                                .built_in = sqlite3_column_int(row, BUILT_IN),
                                .deterministic =
                                    sqlite3_column_int(row, FLAGS) & SQLITE_DETERMINISTIC};
    ARENA_PUSH(arena, list->functions, list->count, function);
  }
}

/* The application's functions come before SQLite's, and then an exact count before "any". */
static int rank(const struct function *function) {
  return 2 * !function->built_in + (function->argument_count >= 0);
}

const struct function *function_look_up(struct function_list *list, struct connection *connection,
                                        struct arena *arena, const char *name, int argument_count) {
  if (list->count == 0)
    read_functions(list, connection, arena);
  const struct function *best = NULL;
  for (int i = 0; i < list->count; i++) {
    const struct function *function = &list->functions[i];
    if ((function->argument_count < 0 || function->argument_count == argument_count) &&
        sqlite3_stricmp(function->name, name) == 0 && (!best || rank(function) > rank(best)))
      best = function;
  }
  return best;
}
