#include "approx/operator.h"

#include "approx/selection.h"
#include "base/counters.h"
#include "column/catalog.h"
#include "exec/engine.h"
#include "host/nested.h"
#include "rewrite/rewrite.h"
#include "rewrite/statement.h"

enum {
  SET_PARAMETER = 1, /* the bounds follow, two for each range */
  ROWS_BETWEEN_POLLS = 1 << 14
};

static struct hash hash_content(struct hash hash, const struct source *source) {
  for (int i = 0; i < source->part_count; i++) {
    const struct part *part = &source->parts[i];
    hash = hash_extend(hash, &part->identity, sizeof part->identity);
    if (part->dead)
      hash = hash_extend(hash, part->dead, ((size_t)part->rows + 63) / 64 * sizeof *part->dead);
  }
  return hash;
}

static bool holds_column(const struct source_table *table, const char *name) {
  for (int i = 0; i < table->column_count; i++)
    if (sqlite3_stricmp(table->columns[i].name, name) == 0)
      return true;
  return false;
}

struct hash operator_identity(struct connection *connection, struct arena *arena,
                              const struct rowset *set) {
  struct hash identity = {0};
  bool held[ROWSET_RANGE_LIMIT] = {0};
  struct source_table *table;
  int choice = 0;
  for (; (table = catalog_find(connection, set->schema, set->table, choice)); choice++) {
    for (int i = 0; i < set->range_count; i++)
      held[i] |= holds_column(table, set->ranges[i].column);
    for (int i = 0; i < table->column_count; i++)
      identity = hash_extend(identity, table->columns[i].name, strlen(table->columns[i].name) + 1);
    struct source *source;
    arena_check(arena, table->open(table, &source, arena->error));
    identity = hash_content(identity, source);
    source_release(source);
  }
  arena_check(arena, catalog_check(connection, arena->error));
  if (choice == 0)
    arena_fail(arena, SQLITE_ERROR, "%s is not a sieve table, and has no sieve_index", set->table);
  for (int i = 0; i < set->range_count; i++)
    if (!held[i])
      arena_fail(arena, SQLITE_ERROR, "Sieve holds no column %s of %s", set->ranges[i].column,
                 set->table);
  return identity;
}

static void check_fresh(struct connection *connection, struct arena *arena,
                        const struct rowset *set) {
  if (!hash_equal(set->identity, operator_identity(connection, arena, set)))
    arena_fail(arena, SQLITE_ERROR,
               "the row set is older than a change to %s: select the rows again", set->table);
}

static const char *table_sql(struct arena *arena, const struct rowset *set) {
  return arena_printf(arena, "\"%w\".\"%w\" AS f", set->schema, set->table);
}

/* A column may have taken the name "rowid". */
static const char *rowid_sql(struct connection *connection, struct arena *arena,
                             const struct rowset *set) {
  const char *sql = arena_printf(arena, "SELECT 1 FROM %s", table_sql(arena, set));
  const struct relation *relation = statement_block(connection, arena, sql).block->relations[0];
  const char *name = relation_column_name(relation, COLUMN_ROWID);
  for (int i = 0; i < relation->column_count; i++)
    if (sqlite3_stricmp(relation->columns[i].name, name) == 0)
      arena_fail(arena, SQLITE_ERROR, "columns of %s hide every name of its rowid", set->table);
  return arena_printf(arena, "f.\"%w\"", name);
}

struct rowset *operator_rowset(struct connection *connection, struct arena *arena,
                               const struct value *blob) {
  struct rowset *set = rowset_decode(arena, blob);
  check_fresh(connection, arena, set);
  prepare_in_arena(connection, arena,
                   arena_printf(arena, "SELECT %s FROM %s", rowid_sql(connection, arena, set),
                                table_sql(arena, set)));
  return set;
}

struct operation {
  struct connection *connection;
  struct arena *arena;
  const struct operator_query *query;
  const char *rowid;
  struct parameters parameters;
  struct engine_cursor *engine;
  bool began; /* rows have been taken, so it is too late for SQLite */
};

static struct parameters gather_parameters(struct arena *arena,
                                           const struct operator_query *query) {
  struct value *values = NULL;
  int count = 0;
  ARENA_PUSH(arena, values, count, query->blob ? *query->blob : value_null());
  for (int i = 0; i < query->range_count; i++) {
    ARENA_PUSH(arena, values, count, query->ranges[i].low);
    ARENA_PUSH(arena, values, count, query->ranges[i].high);
  }
  return (struct parameters){values, count};
}

static void print_range(sqlite3_str *sql, const struct rowset_range *range, int parameter) {
  if (range->low.type != SQLITE_NULL)
    sqlite3_str_appendf(sql, "f.\"%w\" >= ?%d", range->column, parameter);
  if (range->low.type != SQLITE_NULL && range->high.type != SQLITE_NULL)
    sqlite3_str_appendall(sql, " AND ");
  if (range->high.type != SQLITE_NULL)
    sqlite3_str_appendf(sql, "f.\"%w\" <= ?%d", range->column, parameter + 1);
  if (range->low.type == SQLITE_NULL && range->high.type == SQLITE_NULL)
    sqlite3_str_appendf(sql, "f.\"%w\" IS NOT NULL", range->column);
}

/* `membership` is what follows the rowid to test that it is in the set. */
static const char *print_select(const struct operation *operation, const char *membership) {
  const struct operator_query *query = operation->query;
  struct arena *arena = operation->arena;
  sqlite3_str *sql = arena_builder(arena);
  sqlite3_str_appendf(sql, "SELECT %s%s%s FROM %s %s WHERE ",
                      query->with_rowid ? operation->rowid : "",
                      query->with_rowid && query->results ? ", " : "", query->results,
                      table_sql(arena, query->set), query->join);
  if (query->blob)
    sqlite3_str_appendf(sql, "%s %s", operation->rowid, membership);
  for (int i = 0; i < query->range_count; i++) {
    sqlite3_str_appendall(sql, query->blob || i > 0 ? " AND " : "");
    print_range(sql, &query->ranges[i], SET_PARAMETER + 1 + 2 * i);
  }
  if (query->keys)
    sqlite3_str_appendf(sql, " GROUP BY %s ORDER BY %s", query->keys, query->keys);
  return arena_text(arena, sql);
}

/* The bound block is the translation cache's, so its comparisons with parameters are swapped in a
 * copy. */
static const struct block *adapt_block(const struct operation *operation,
                                       const struct block *bound) {
  struct arena *arena = operation->arena;
  struct block *block = ARENA_NEW(arena, struct block);
  *block = *bound;
  block->approximate = true;
  block->where = NULL;
  block->where_count = 0;
  for (int i = 0; i < bound->where_count; i++) {
    struct expr *test = bound->where[i];
    if (test->argument_count == 2 && test->arguments[1]->kind == EXPR_PARAMETER) {
      if (test->arguments[1]->index == SET_PARAMETER)
        test = selection_member(arena, test->arguments[0], operation->query->set);
      else if (operation->query->approximate)
        test = selection_maybe(arena, test);
    }
    ARENA_PUSH(arena, block->where, block->where_count, test);
  }
  return block;
}

static void run_kernels(void *context) {
  struct operation *operation = context;
  struct arena *arena = operation->arena;
  struct single_block bound =
      statement_block(operation->connection, arena, print_select(operation, "= ?1"));
  if (!bound.block->relations[0]->table)
    arena_fail(arena, SIEVE_DECLINED, "no one sieve_index has all of these columns");
  for (int i = 0; i < bound.result_count; i++)
    if (bound.results[i] < 0 || bound.has_tail)
      arena_fail(arena, SIEVE_DECLINED, "SQLite has to compute or order the result");
  arena_check(arena, engine_open(statement_request(operation->connection,
                                                   adapt_block(operation, bound.block),
                                                   operation->parameters),
                                 NULL, &operation->engine, arena->error));
  struct value *row = arena_array(arena, (size_t)bound.result_count, sizeof *row);
  const struct value *outputs;
  int status;
  for (int64_t count = 1;
       (status = engine_next(operation->engine, &outputs, arena->error)) == SQLITE_ROW; count++) {
    if (count % ROWS_BETWEEN_POLLS == 0 && connection_interrupted(operation->connection))
      arena_fail(arena, SQLITE_INTERRUPT, "interrupted");
    for (int i = 0; i < bound.result_count; i++)
      row[i] = outputs[bound.results[i]];
    operation->began = true;
    operation->query->take(operation->query->context, row);
  }
  arena_check(arena, status == SQLITE_DONE ? SQLITE_OK : status);
}

/* The reason is in the arena's error. */
static void run_sql(const struct operation *operation) {
  struct connection *connection = operation->connection;
  struct arena *arena = operation->arena;
  if (connection->offload == OFFLOAD_ALWAYS)
    arena_check(arena, refuse_fallback(arena->error));
  counter_add(COUNTER_FALLBACKS, 1);
  if (!report_add(&connection->profile, "select", "sqlite", "%s: %s", operation->query->set->table,
                  arena->error->message))
    arena_check(arena, error_no_memory(arena->error));
  sqlite3_stmt *statement = prepare_in_arena(
      connection, arena, print_select(operation, "IN (SELECT row_id FROM sieve_rows(?1))"));
  int status = parameters_bind(statement, operation->parameters);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
  int count = sqlite3_column_count(statement);
  struct value *row = arena_array(arena, (size_t)count, sizeof *row);
  while (step_in_arena(connection, arena, statement)) {
    for (int i = 0; i < count; i++)
      if (value_from_column(statement, i, &row[i]) != SQLITE_OK)
        arena_check(arena, error_no_memory(arena->error));
    operation->query->take(operation->query->context, row);
  }
}

void operator_run(struct connection *connection, struct arena *arena,
                  const struct operator_query *query) {
  struct operation operation = {.connection = connection,
                                .arena = arena,
                                .query = query,
                                .rowid = rowid_sql(connection, arena, query->set),
                                .parameters = gather_parameters(arena, query)};
  if (connection->running_blocks == 0 && connection->open_blocks == 0)
    report_clear(&connection->profile);
  connection->running_blocks++;
  int status = arena_run(arena, run_kernels, &operation, arena->error);
  engine_close(operation.engine);
  connection->running_blocks--;
  if (status == SIEVE_DECLINED && !operation.began)
    run_sql(&operation);
  else
    arena_check(arena, status);
  /* Outside a transaction, another connection may have committed since the set was checked. */
  check_fresh(connection, arena, query->set);
}
