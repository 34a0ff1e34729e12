#include "index/index_schema.h"

#include "base/hash.h"
#include "host/nested.h"

#include <string.h>

static sqlite3_stmt *ask(const struct indexed_table *table, const char *format, const char *name) {
  return prepare_in_arena(table->connection, table->arena,
                          arena_printf(table->arena, format, table->index->schema, name));
}

static bool next_row(const struct indexed_table *table, sqlite3_stmt *row) {
  return step_in_arena(table->connection, table->arena, row);
}

static _Noreturn void refuse(const struct indexed_table *table, const char *cause) {
  arena_fail(table->arena, SIEVE_DECLINED, "%s.%s %s", table->index->schema, table->index->table,
             cause);
}

/* PRAGMA table_list would connect every virtual table, and an index may be being connected. */
static void find_table(struct indexed_table *table) {
  sqlite3_stmt *row = ask(table,
                          "SELECT name, type = 'view', rootpage FROM \"%w\".sqlite_master "
                          "WHERE name = %Q COLLATE NOCASE AND type IN ('table', 'view')",
                          table->index->table);
  if (sqlite3_strnicmp(table->index->table, "sqlite_", 7) == 0)
    refuse(table, "is SQLite's own, and takes no triggers");
  if (!next_row(table, row))
    refuse(table, "does not exist; an index lies in the same database as its table");
  table->name = copy_column(table->arena, row, 0);
  if (sqlite3_column_int(row, 1))
    refuse(table, "is a view; index the tables that it reads");
  if (sqlite3_column_int64(row, 2) == 0)
    refuse(table, "is a virtual table, which takes no triggers");
  sqlite3_reset(row);
  row = ask(table,
            "SELECT 1 FROM \"%w\".sqlite_master WHERE type = 'table' AND name GLOB '*_sievestate' "
            "AND substr(name, 1, length(name) - 5) = substr(%Q, 1, length(name) - 5)",
            table->name);
  if (next_row(table, row))
    refuse(table, "is Sieve's own");
  /* Only of a WITHOUT ROWID table does this list anything. */
  if (next_row(table, ask(table, "PRAGMA \"%w\".index_info(%Q)", table->name)))
    refuse(table, "is a WITHOUT ROWID table, and the log of changes holds rowids");
}

static const char *read_collation(const struct indexed_table *table, const char *column) {
  const char *name = NULL;
  int status = sqlite3_table_column_metadata(table->connection->db, table->index->schema,
                                             table->name, column, NULL, &name, NULL, NULL, NULL);
  if (status != SQLITE_OK)
    arena_check(table->arena, connection_error(table->connection, status, table->arena->error));
  return sqlite3_stricmp(name, "BINARY") ? arena_copy(table->arena, name, strlen(name)) : NULL;
}

static void read_columns(struct indexed_table *table) {
  enum {
    NAME = 1,
    TYPE,
    NOT_NULL,
    DEFAULT,
    KEY,
    HIDDEN
  };
  struct arena *arena = table->arena;
  sqlite3_stmt *row = ask(table, "PRAGMA \"%w\".table_xinfo(%Q)", table->name);
  while (next_row(table, row)) {
    struct table_column column = {
        .type = {copy_column(arena, row, NAME), copy_column(arena, row, TYPE)},
        .generated = sqlite3_column_int(row, HIDDEN) != 0};
    column.type.collation = read_collation(table, column.type.name);
    column.type.affinity = affinity_of_type(column.type.declared);
    if (sqlite3_column_int(row, NOT_NULL) && sqlite3_column_type(row, DEFAULT) != SQLITE_NULL)
      column.null_stands_for = copy_column(arena, row, DEFAULT);
    if (sqlite3_column_int(row, KEY) > 0)
      table->integer_key = column.type.name;
    ARENA_PUSH(arena, table->columns, table->column_count, column);
  }
  /* Any other primary key has an index. */
  row = ask(table, "PRAGMA \"%w\".index_list(%Q)", table->name);
  while (next_row(table, row))
    if (strcmp(copy_column(arena, row, 3), "pk") == 0)
      table->integer_key = NULL;
}

struct table_column *indexed_table_column(const struct indexed_table *table, const char *name) {
  for (int i = 0; i < table->column_count; i++)
    if (sqlite3_stricmp(table->columns[i].type.name, name) == 0)
      return &table->columns[i];
  return NULL;
}

static bool is_among(const char *name, const char *const *names, int count) {
  while (count > 0 && sqlite3_stricmp(names[count - 1], name) != 0)
    count--;
  return count > 0;
}

static void choose_column(struct indexed_table *table, struct table_column *column) {
  if (column->indexed)
    arena_fail(table->arena, SIEVE_DECLINED, "the column %s is named twice", column->type.name);
  column->indexed = true;
  ARENA_PUSH(table->arena, table->indexed, table->indexed_count, column->type);
}

static void choose_columns(struct indexed_table *table) {
  const struct index_arguments *index = table->index;
  for (int i = 0; i < index->column_count; i++) {
    struct table_column *column = indexed_table_column(table, index->columns[i]);
    if (column)
      choose_column(table, column);
    else if (index->is_new)
      refuse(table, arena_printf(table->arena, "has no column %s", index->columns[i]));
  }
  if (index->column_count > 0 && table->indexed_count == index->column_count)
    return;
  for (int i = 0; i < table->column_count; i++)
    if (!table->columns[i].indexed &&
        !is_among(table->columns[i].type.name, index->omitted, index->omitted_count))
      choose_column(table, &table->columns[i]);
  if (table->indexed_count == 0)
    refuse(table, "has none of the index's columns");
}

struct indexed_table *indexed_table_read(struct connection *connection, struct arena *arena,
                                         const struct index_arguments *index) {
  static const char *const rowid_names[] = {"rowid", "_rowid_", "oid"};
  struct indexed_table *table = ARENA_NEW(arena, struct indexed_table);
  *table = (struct indexed_table){connection, arena, .index = index};
  find_table(table);
  read_columns(table);
  if (table->column_count == 0)
    refuse(table, "has no columns that Sieve may see");
  for (int i = 0; i < COUNT_OF(rowid_names) && !table->rowid; i++)
    table->rowid = indexed_table_column(table, rowid_names[i]) ? NULL : rowid_names[i];
  if (!table->rowid && !(table->rowid = table->integer_key))
    refuse(table, "has columns named rowid, _rowid_ and oid, which hide its rowid");
  choose_columns(table);
  return table;
}

/* A column that an authorizer turns into NULL loses its type, and is named as it was written. */
const char *indexed_table_select(const struct indexed_table *table) {
  sqlite3_str *sql = arena_builder(table->arena);
  sqlite3_str_appendf(sql, "SELECT t.\"%w\"", table->rowid);
  for (int i = 0; i < table->indexed_count; i++)
    sqlite3_str_appendf(sql, ", t.\"%w\"", table->indexed[i].name);
  sqlite3_str_appendf(sql, " FROM \"%w\".\"%w\" AS t", table->index->schema, table->name);
  const char *text = arena_text(table->arena, sql);
  sqlite3_stmt *statement = prepare_in_arena(table->connection, table->arena, text);
  for (int i = 0; i <= table->indexed_count; i++)
    if (!sqlite3_column_decltype(statement, i) &&
        sqlite3_strglob("t.\"*\"", sqlite3_column_name(statement, i)) == 0)
      refuse(table, "has a column that the authorizer hides");
  return text;
}

enum {
  OBJECT_LOG = TRIGGER_COUNT,
  OBJECT_STAMP,
  OBJECT_GUARD,
  OBJECT_COUNT
};

static const struct {
  const char *type, *suffix;
} objects[OBJECT_COUNT] = {
    [TRIGGER_INSERT] = {"TRIGGER", INDEX_INSERT},  [TRIGGER_REPLACE] = {"TRIGGER", "sievereplace"},
    [TRIGGER_UPDATE] = {"TRIGGER", "sieveupdate"}, [TRIGGER_KEY] = {"TRIGGER", "sievekey"},
    [TRIGGER_DELETE] = {"TRIGGER", "sievedelete"}, [OBJECT_LOG] = {"TABLE", INDEX_LOG},
    [OBJECT_STAMP] = {"TABLE", INDEX_STAMP},       [OBJECT_GUARD] = {"INDEX", "sieveguard"},
};

/* BINARY spares other programs the need for the columns' collations. */
static const char *guard_on_columns(const struct indexed_table *table) {
  bool all = false;
  for (int i = 0; i < table->column_count; i++)
    all |= table->columns[i].indexed && table->columns[i].generated;
  sqlite3_str *sql = arena_builder(table->arena);
  sqlite3_str_appendf(sql, "ON \"%w\"", table->name);
  for (int i = 0, count = 0; i < table->column_count; i++)
    if (all || table->columns[i].indexed)
      sqlite3_str_appendf(sql, "%s\"%w\" COLLATE BINARY", count++ ? ", " : "(",
                          table->columns[i].type.name);
  sqlite3_str_appendall(sql, ") WHERE 0");
  return arena_text(table->arena, sql);
}

/* An index on any expression stops blob writes to every column, and stands in the way of no DROP
 * COLUMN. The constant tells how many columns the copy has. A handle that names its columns leaves
 * the others open to blob writes. */
static const char *guard_definition(const struct indexed_table *table) {
  if (!table->index->definition && table->index->column_count > 0)
    return guard_on_columns(table);
  return arena_printf(table->arena, "ON \"%w\"(%d) WHERE 0", table->name, table->indexed_count);
}

static void define_objects(struct indexed_table *table, const char *definitions[OBJECT_COUNT]) {
  const char *own = table->index->definition;
  index_triggers(table, definitions);
  definitions[OBJECT_LOG] = "(id INTEGER PRIMARY KEY, version INTEGER DEFAULT 1)";
  definitions[OBJECT_STAMP] =
      arena_printf(table->arena, "(" INDEX_TOP " INTEGER, epoch INTEGER, doubted INTEGER%s)",
                   own ? arena_printf(table->arena, ", definition TEXT DEFAULT %Q", own) : "");
  definitions[OBJECT_GUARD] = guard_definition(table);
}

/* Adds where the object lies to the hash. Without a definition, there must be no such object. */
static enum index_fit object_fit(const struct indexed_table *table, int object,
                                 const char *definition, struct hash *hash) {
  const char *name =
      arena_printf(table->arena, "%s_%s", table->index->name, objects[object].suffix);
  const char *sql =
      arena_printf(table->arena, "CREATE %s \"%w\" %s", objects[object].type, name, definition);
  sqlite3_stmt *row =
      ask(table, "SELECT sql, rowid, tbl_name FROM \"%w\".sqlite_master WHERE name = %Q", name);
  bool fits = false, exists = false, is_in_place = false;
  while (next_row(table, row)) {
    const char *owner = object == OBJECT_LOG || object == OBJECT_STAMP ? name : table->name;
    exists = true;
    is_in_place |= sqlite3_stricmp(text_column(table->arena, row, 2), owner) == 0;
    if (strcmp(text_column(table->arena, row, 0), sql) != 0)
      continue;
    *hash = hash_extend(*hash, sql, strlen(sql));
    *hash = hash_extend(*hash, &(int64_t){sqlite3_column_int64(row, 1)}, sizeof(int64_t));
    fits = true;
  }
  if (definition ? fits && !(object == TRIGGER_INSERT && index_trigger_is_preceded(table))
                 : !exists)
    return FIT_TIGHT;
  return is_in_place || object == TRIGGER_REPLACE ? FIT_LOOSE : FIT_NONE;
}

static int64_t ask_integer(const struct indexed_table *table, const char *format) {
  sqlite3_stmt *row = ask(table, format, NULL);
  if (!next_row(table, row))
    refuse(table, "lies in a schema that Sieve may not read");
  int64_t integer = sqlite3_column_int64(row, 0);
  sqlite3_reset(row);
  return integer;
}

/* Every change to a schema raises its version by one at least, and adds one counted object at most.
 * So the difference of the two stays the same only while nothing is dropped, altered or vacuumed.
 */
static int64_t count_other_changes(const struct indexed_table *table) {
  return ask_integer(table, "PRAGMA \"%w\".schema_version") -
         ask_integer(table, "SELECT count(*) FROM \"%w\".sqlite_master WHERE "
                            "substr(name, 1, 7) <> 'sqlite_' OR name = 'sqlite_stat1'");
}

enum index_fit index_objects_fit(struct indexed_table *table, int64_t *stamp) {
  const char *definitions[OBJECT_COUNT];
  define_objects(table, definitions);
  enum index_fit fit = FIT_TIGHT;
  struct hash hash = {0};
  for (int object = 0; object < OBJECT_COUNT; object++) {
    enum index_fit own = object_fit(table, object, definitions[object], &hash);
    if (object == OBJECT_GUARD && own == FIT_LOOSE &&
        object_fit(table, object, guard_on_columns(table), &hash) != FIT_TIGHT)
      own = FIT_NONE;
    fit = own < fit ? own : fit;
  }
  *stamp = (int64_t)(hash.low >> 3 | (uint64_t)1 << 62) + count_other_changes(table);
  return fit;
}

/* Replacing one index's objects harms no other, so each stamp moves as its expected value did. */
static void move_stamps(const struct indexed_table *table, int64_t distance) {
  sqlite3_stmt *row = ask(table,
                          "SELECT name FROM \"%w\".sqlite_master WHERE type = 'table' AND "
                          "name GLOB %Q",
                          "*_" INDEX_STAMP);
  while (next_row(table, row))
    execute_in_arena(table->connection, table->arena,
                     arena_printf(table->arena, "UPDATE \"%w\".\"%w\" SET rowid = rowid + %lld",
                                  table->index->schema, text_column(table->arena, row, 0),
                                  (long long)distance));
}

static void drop_object(struct connection *connection, struct arena *arena,
                        const struct index_arguments *index, int object) {
  execute_in_arena(connection, arena,
                   arena_printf(arena, "DROP %s IF EXISTS \"%w\".\"%w_%s\"", objects[object].type,
                                index->schema, index->name, objects[object].suffix));
}

void index_objects_create(struct indexed_table *table, bool mend) {
  const struct index_arguments *index = table->index;
  const char *definitions[OBJECT_COUNT];
  define_objects(table, definitions);
  int64_t earlier = mend ? count_other_changes(table) : 0;
  for (int object = OBJECT_COUNT - 1; object >= 0; object--) {
    if (mend && object_fit(table, object, definitions[object], &(struct hash){0}) == FIT_TIGHT)
      continue;
    if (mend)
      drop_object(table->connection, table->arena, index, object);
    if (!definitions[object])
      continue;
    execute_in_arena(table->connection, table->arena,
                     arena_printf(table->arena, "CREATE %s \"%w\".\"%w_%s\" %s",
                                  objects[object].type, index->schema, index->name,
                                  objects[object].suffix, definitions[object]));
  }
  if (mend)
    move_stamps(table, count_other_changes(table) - earlier);
}

void index_objects_drop(struct connection *connection, struct arena *arena,
                        const struct index_arguments *index) {
  for (int object = 0; object < OBJECT_COUNT; object++)
    drop_object(connection, arena, index, object);
}
