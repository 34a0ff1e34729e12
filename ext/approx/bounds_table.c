/* sieve_bounds(sql, parameters...): a low and a high for each aggregate, from leading bits. */
#include "approx/bounds.h"
#include "exec/engine.h"
#include "front/own_sums.h"
#include "host/nested.h"
#include "host/system_table.h"
#include "register.h"
#include "rewrite/rewrite.h"
#include "rewrite/statement.h"

enum {
  BOUNDS_COLUMNS = 64
};

struct request {
  struct system_table_scan *scan;
  struct parameters parameters;
  struct single_block query;
  const struct bounds *bounds;
};

static bool is_aggregate(const struct single_block *query, int result) {
  return query->block->outputs[query->results[result]]->kind == EXPR_AGGREGATE;
}

static void bind_query(void *context) {
  struct request *request = context;
  struct system_table_scan *scan = request->scan;
  struct arena *arena = scan->arena;
  struct single_block *query = &request->query;
  *query = statement_block(scan->connection, arena, (const char *)scan->arguments[0].bytes);
  if (query->has_tail)
    arena_fail(arena, SIEVE_DECLINED,
               "it has HAVING, LIMIT, DISTINCT, a window, or an order other than that of GROUP BY; "
               "apply those to the rows of sieve_bounds");
  int columns = 0;
  for (int i = 0; i < query->result_count; i++) {
    if (query->results[i] < 0)
      arena_fail(arena, SIEVE_DECLINED, "column %d is neither a key nor one aggregate", i + 1);
    columns += 1 + is_aggregate(query, i);
  }
  if (columns > BOUNDS_COLUMNS)
    arena_fail(arena, SIEVE_DECLINED, "it needs %d columns, and there are %d", columns,
               BOUNDS_COLUMNS);
  request->bounds = bounds_create(arena, query->block);
}

/* `row` is the exact block's, or else that of its bounds. */
static void add_row(const struct request *request, const struct value *row, bool exact) {
  const struct single_block *query = &request->query;
  struct value columns[BOUNDS_COLUMNS];
  int count = 0;
  for (int aggregates = 0; aggregates < 2; aggregates++)
    for (int i = 0; i < query->result_count; i++) {
      if (is_aggregate(query, i) != aggregates)
        continue;
      struct value ends[2];
      if (exact)
        ends[0] = ends[1] = row[query->results[i]];
      else
        bounds_read(request->bounds, query->results[i], row, ends);
      for (int end = 0; end <= aggregates; end++)
        columns[count++] = ends[end];
    }
  while (count < BOUNDS_COLUMNS)
    columns[count++] = value_null();
  system_table_add(request->scan, columns);
}

static void add_exact_rows(const struct request *request) {
  struct connection *connection = request->scan->connection;
  struct arena *arena = request->scan->arena;
  sqlite3_stmt *statement =
      prepare_in_arena(connection, arena, own_sums_apply(connection, arena, request->query.sql));
  int status = parameters_bind(statement, request->parameters);
  if (status != SQLITE_OK)
    arena_check(arena, connection_error(connection, status, arena->error));
  int count = request->query.block->output_count;
  struct value *row = arena_array(arena, (size_t)count, sizeof *row);
  while (step_in_arena(connection, arena, statement)) {
    for (int i = 0; i < count; i++)
      if (value_from_column(statement, i, &row[i]) != SQLITE_OK)
        arena_check(arena, error_no_memory(arena->error));
    add_row(request, row, true);
  }
}

static void close_engine(void *engine) {
  engine_close(engine);
}

/* False if the engine leaves the query to SQLite. */
static bool add_bounded_rows(const struct request *request) {
  struct connection *connection = request->scan->connection;
  struct arena *arena = request->scan->arena;
  struct engine_cursor *engine;
  int status =
      engine_open(statement_request(connection, &request->bounds->block, request->parameters), NULL,
                  &engine, arena->error);
  if (status == SIEVE_DECLINED && connection->offload != OFFLOAD_ALWAYS)
    return false;
  arena_check(arena, status == SIEVE_DECLINED ? refuse_fallback(arena->error) : status);
  arena_defer(arena, close_engine, engine);
  const struct value *row;
  while ((status = engine_next(engine, &row, arena->error)) == SQLITE_ROW)
    add_row(request, row, false);
  arena_check(arena, status == SQLITE_DONE ? SQLITE_OK : status);
  return true;
}

static bool reads_served(const struct block *block) {
  for (int i = 0; i < block->relation_count; i++)
    if (block->relations[i]->table)
      return true;
  return false;
}

static void answer(void *context) {
  struct request *request = context;
  struct arena *arena = request->scan->arena;
  struct error error;
  int status = arena_run(arena, bind_query, request, &error);
  if (status == SIEVE_DECLINED)
    arena_fail(arena, SQLITE_ERROR, "sieve_bounds cannot bound this SELECT: %s", error.message);
  if (status != SQLITE_OK)
    arena_fail(arena, status, "%s", error.message);
  if (!reads_served(request->query.block) || !add_bounded_rows(request))
    add_exact_rows(request);
}

static void fill(struct system_table_scan *scan) {
  struct arena *arena = scan->arena;
  if (scan->arguments[0].type != SQLITE_TEXT)
    arena_fail(arena, SQLITE_ERROR, "sieve_bounds takes the text of a SELECT, then its parameters");
  struct request request = {scan,
                            .parameters = {scan->arguments + 1, SYSTEM_TABLE_ARGUMENT_LIMIT - 1}};
  arena_check(arena, nesting_enter(scan->connection, arena->error));
  int status = arena_run(arena, answer, &request, arena->error);
  nesting_leave(scan->connection);
  arena_check(arena, status);
}

#define TEN(c) c "0," c "1," c "2," c "3," c "4," c "5," c "6," c "7," c "8," c "9,"

int bounds_register(struct connection *connection) {
  static const struct system_table table = {
      "sieve_bounds",
      TEN("c") TEN("c1") TEN("c2") TEN("c3") TEN("c4") TEN(
          "c5") "c60, c61, c62, c63, sql HIDDEN,"
                "p1 HIDDEN, p2 HIDDEN, p3 HIDDEN, p4 HIDDEN, p5 HIDDEN, p6 HIDDEN, p7 HIDDEN, p8 "
                "HIDDEN,"
                "p9 HIDDEN, p10 HIDDEN, p11 HIDDEN, p12 HIDDEN, p13 HIDDEN, p14 HIDDEN, p15 HIDDEN",
      BOUNDS_COLUMNS,
      SYSTEM_TABLE_ARGUMENT_LIMIT,
      true,
      fill};
  return system_table_register(connection, &table);
}
