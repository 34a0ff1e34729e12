/* The triggers of an index. They log the rowid of every row that a write may change or remove.
 *
 * They run BEFORE, since RAISE(IGNORE) or a failure under OR FAIL in another trigger would skip an
 * AFTER trigger. REPLACE removes rows with no trigger at all, so the rows that share a unique key
 * with the new one are logged too. An upsert, unlike OR IGNORE, is not overridden by the outer
 * statement. It counts a row's changes, so that readers need not read the row again until the next.
 *
 * Inserts differ. For a BEFORE trigger SQLite evaluates the rowid's expression a second time, so
 * only an AFTER trigger knows the rowid, and that one must be the first to run. Every other value,
 * and an UPDATE's rowid, is evaluated once.
 *
 * An index is trusted only while its triggers read exactly as written here, so this text is part of
 * the stored format. */
#include "index/index_schema.h"

#include "front/token.h"
#include "host/nested.h"

/* One unique index. */
struct key {
  struct indexed_table *table;
  const char *name;
  const char *rest; /* of its CREATE INDEX, after the terms read so far; "" for a constraint */
  const struct table_column **columns; /* those that it has named so far, each once */
  int column_count;
};

/* Part of a CREATE INDEX, without comments. */
struct excerpt {
  const char *text;
  struct table_column **columns; /* those that it may name, each once */
  int column_count;
  bool compares;
};

static _Noreturn void refuse_key(const struct key *key, const char *cause) {
  arena_fail(key->table->arena, SIEVE_DECLINED,
             "triggers cannot tell which rows of %s a REPLACE would delete, because its unique "
             "index %s %s",
             key->table->name, key->name, cause);
}

static void use_column(struct key *key, struct table_column *column) {
  if (column->generated)
    refuse_key(key, "uses a generated column");
  column->in_key = true;
  for (int i = 0; i < key->column_count; i++)
    if (key->columns[i] == column)
      return;
  ARENA_PUSH(key->table->arena, key->columns, key->column_count, column);
}

static void note_token(struct key *key, struct token token, struct excerpt *excerpt) {
  struct arena *arena = key->table->arena;
  excerpt->compares |= token_is_among(token, "= == != <> < <= > >= IN IS BETWEEN CASE");
  if (token.kind != TOKEN_WORD && token.kind != TOKEN_QUOTED)
    return;
  struct table_column *column = indexed_table_column(key->table, token_name(arena, token));
  for (int i = 0; column && i < excerpt->column_count; i++)
    if (excerpt->columns[i] == column)
      return;
  if (column) {
    use_column(key, column);
    ARENA_PUSH(arena, excerpt->columns, excerpt->column_count, column);
  }
}

/* Reads up to and past the next comma or parenthesis that closes the list, or to the end. */
static struct excerpt read_excerpt(struct key *key) {
  struct arena *arena = key->table->arena;
  struct excerpt excerpt = {0};
  sqlite3_str *text = arena_builder(arena);
  for (int depth = 0;;) {
    struct token token = token_next(key->rest);
    key->rest = token.end;
    if (token.kind == TOKEN_END || (depth == 0 && token_is_among(token, ", ) ;")))
      break;
    depth += token_is(token, "(") - token_is(token, ")");
    if (depth == 0 && token_is_among(token, "ASC DESC") && sqlite3_str_length(text) > 0 &&
        token_is_among(token_next(key->rest), ", )"))
      continue;
    note_token(key, token, &excerpt);
    sqlite3_str_appendf(text, " %.*s", (int)(token.end - token.start), token.start);
  }
  excerpt.text = arena_text(arena, text);
  return excerpt;
}

static bool is_literal(const char *text) {
  struct token token = token_next(text);
  if (token_is_among(token, "+ -"))
    token = token_next(token.end);
  return (token.kind == TOKEN_NUMBER || token.kind == TOKEN_STRING || token.kind == TOKEN_BLOB) &&
         token_next(token.end).kind == TOKEN_END;
}

/* REPLACE puts the default in place of a NULL that NOT NULL forbids, after the triggers have run.
 */
static bool may_be_replaced(const struct table_column *column) {
  return column->null_stands_for && !token_is(token_next(column->null_stands_for), "NULL");
}

static void append_column_match(sqlite3_str *sql, struct key *key, const char *name) {
  struct table_column *column = indexed_table_column(key->table, name);
  if (!column)
    refuse_key(key, "uses a column that Sieve cannot find");
  use_column(key, column);
  if (may_be_replaced(column) && is_literal(column->null_stands_for))
    sqlite3_str_appendf(sql, "\"%w\" = coalesce(new.\"%w\", %s)", name, name,
                        column->null_stands_for);
  else
    sqlite3_str_appendf(sql, "\"%w\" = new.\"%w\"", name, name);
  column->null_is_unknown |= may_be_replaced(column) && !is_literal(column->null_stands_for);
}

static void append_expression_match(sqlite3_str *sql, const struct key *key, struct excerpt term) {
  if (term.compares) /* a column of `new` has no affinity, so it may compare differently */
    refuse_key(key, "has a comparison in its key");
  sqlite3_str_appendf(sql, "(%s ) = (SELECT%s FROM (SELECT 0", term.text, term.text);
  for (int i = 0; i < term.column_count; i++) {
    struct table_column *column = term.columns[i];
    if (column->type.name == key->table->integer_key)
      refuse_key(key, "computes with the rowid");
    column->null_is_unknown |= may_be_replaced(column);
    sqlite3_str_appendf(sql, ", new.\"%w\" AS \"%w\"", column->type.name, column->type.name);
  }
  sqlite3_str_appendall(sql, "))");
}

static const char *log_rows(const struct indexed_table *table, const char *rows) {
  return arena_printf(table->arena,
                      "  INSERT INTO \"%w_" INDEX_LOG "\"(id) %s\n"
                      "    ON CONFLICT(id) DO UPDATE SET version = version + 1;\n",
                      table->index->name, rows);
}

static const char *rows_where(const struct indexed_table *table, const char *condition) {
  return arena_printf(table->arena, "SELECT \"%w\" FROM \"%w\" WHERE %s", table->rowid, table->name,
                      condition);
}

/* A migration may drop a unique index and then its columns, and SQLite refuses that if a trigger
 * would be left with a name that means nothing. So an outer query offers the same names, which
 * count only once the table lacks them. Nothing is searched for after the index has gone. */
static const char *while_key_exists(const struct key *key, const char *row) {
  sqlite3_str *sql = arena_builder(key->table->arena);
  sqlite3_str_appendf(sql,
                      "SELECT CASE WHEN EXISTS (SELECT 1 FROM sqlite_master WHERE name = %Q)\n"
                      "    THEN (%s) END AS sieve_row\n    FROM (SELECT 0",
                      key->name, row);
  for (int i = 0; i < key->column_count; i++)
    sqlite3_str_appendf(sql, ", NULL AS \"%w\"", key->columns[i]->type.name);
  sqlite3_str_appendall(sql, ") AS new WHERE sieve_row NOT NULL");
  return arena_text(key->table->arena, sql);
}

/* A partial index's condition is repeated so that SQLite can use that index. */
static const char *log_key(struct key key) {
  enum {
    COLUMN = 1,
    NAME,
    COLLATION = 4,
    IS_KEY
  };
  struct indexed_table *table = key.table;
  struct arena *arena = table->arena;
  bool may_go = *key.rest && sqlite3_stricmp(table->name, "new") != 0;
  struct token token = token_next(key.rest);
  while (token.kind != TOKEN_END && !token_is(token, "("))
    token = token_next(token.end);
  key.rest = token.end;
  sqlite3_stmt *row = prepare_in_arena(
      table->connection, arena,
      arena_printf(arena, "PRAGMA \"%w\".index_xinfo(%Q)", table->index->schema, key.name));
  sqlite3_str *sql = arena_builder(arena);
  for (int i = 0; step_in_arena(table->connection, arena, row); i++) {
    if (!sqlite3_column_int(row, IS_KEY))
      continue;
    struct excerpt term = read_excerpt(&key);
    sqlite3_str_appendall(sql, i > 0 ? " AND " : "");
    if (sqlite3_column_int(row, COLUMN) >= 0)
      append_column_match(sql, &key, copy_column(arena, row, NAME));
    else
      append_expression_match(sql, &key, term);
    sqlite3_str_appendf(sql, " COLLATE \"%w\"", copy_column(arena, row, COLLATION));
  }
  token = token_next(key.rest);
  key.rest = token.end;
  if (token_is(token, "WHERE"))
    sqlite3_str_appendf(sql, " AND (%s )", read_excerpt(&key).text);
  table->has_compound_key |= key.column_count > 1;
  const char *rows = rows_where(table, arena_text(arena, sql));
  return log_rows(table, may_go ? while_key_exists(&key, rows) : rows);
}

/* Statements that log the rows which `new` may replace. */
static const char *log_conflicts(struct indexed_table *table) {
  struct arena *arena = table->arena;
  const char *schema = table->index->schema;
  sqlite3_stmt *row = prepare_in_arena(
      table->connection, arena,
      arena_printf(arena,
                   "SELECT list.name, (SELECT sql FROM \"%w\".sqlite_master WHERE type = 'index' "
                   "AND name = list.name) FROM pragma_index_list(%Q, %Q) AS list "
                   "WHERE list.\"unique\" ORDER BY 1",
                   schema, table->name, schema));
  sqlite3_str *sql = arena_builder(arena);
  while (step_in_arena(table->connection, arena, row)) {
    struct key key = {table, copy_column(arena, row, 0), .rest = copy_column(arena, row, 1)};
    sqlite3_str_appendall(sql, log_key(key));
  }
  for (int i = 0; i < table->column_count; i++) {
    if (!table->columns[i].null_is_unknown)
      continue;
    const char *is_null = arena_printf(arena, "new.\"%w\" IS NULL", table->columns[i].type.name);
    sqlite3_str_appendall(sql, log_rows(table, rows_where(table, is_null)));
  }
  return arena_text(arena, sql);
}

/* UPDATE OF goes by the names in SET, so the rowid needs all of its own. */
static const char *key_update(const struct indexed_table *table) {
  sqlite3_str *sql = arena_builder(table->arena);
  sqlite3_str_appendall(sql, "UPDATE OF rowid, _rowid_, oid");
  for (int i = 0; i < table->column_count; i++)
    if (table->columns[i].in_key || table->columns[i].type.name == table->integer_key)
      sqlite3_str_appendf(sql, ", \"%w\"", table->columns[i].type.name);
  return arena_text(table->arena, sql);
}

static const char *value_update(const struct indexed_table *table) {
  bool any = table->index->column_count == 0;
  for (int i = 0; i < table->column_count; i++)
    any |= table->columns[i].indexed && table->columns[i].generated;
  sqlite3_str *sql = arena_builder(table->arena);
  sqlite3_str_appendall(sql, "UPDATE");
  for (int i = 0; !any && i < table->indexed_count; i++)
    sqlite3_str_appendf(sql, "%s \"%w\"", i > 0 ? "," : " OF", table->indexed[i].name);
  return arena_text(table->arena, sql);
}

static const char *log_row(const struct indexed_table *table, const char *row) {
  return log_rows(table, arena_printf(table->arena, "VALUES (%s.\"%w\")", row, table->rowid));
}

static const char *trigger(const struct indexed_table *table, const char *event, const char *first,
                           const char *second, const char *third) {
  return arena_printf(table->arena, "BEFORE %s ON \"%w\" BEGIN\n%s%s%sEND", event, table->name,
                      first, second, third);
}

/* Appends leave the log alone: rows above the highest that a reader has are read from the table. */
static const char *insert_trigger(const struct indexed_table *table) {
  return arena_printf(table->arena,
                      "AFTER INSERT ON \"%w\"\n  WHEN NOT EXISTS (SELECT 1 FROM \"%w_" INDEX_STAMP
                      "\" WHERE " INDEX_TOP " < new.\"%w\")\n"
                      "  OR new.\"%w\" < (SELECT max(\"%w\") FROM \"%w\") BEGIN\n%sEND",
                      table->name, table->index->name, table->rowid, table->rowid, table->rowid,
                      table->name, log_row(table, "new"));
}

void index_triggers(struct indexed_table *table, const char *definitions[TRIGGER_COUNT]) {
  const char *conflicts = log_conflicts(table);
  const char *old = log_row(table, "old"), *new = log_row(table, "new");
  definitions[TRIGGER_INSERT] = insert_trigger(table);
  definitions[TRIGGER_REPLACE] = *conflicts ? trigger(table, "INSERT", "", new, conflicts) : NULL;
  definitions[TRIGGER_UPDATE] = trigger(table, value_update(table), old, "", "");
  definitions[TRIGGER_KEY] = trigger(table, key_update(table), old, new, conflicts);
  definitions[TRIGGER_DELETE] = trigger(table, "DELETE", old, "", "");
}
