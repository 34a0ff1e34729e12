#include "exec/engine.h"

#include "base/counters.h"
#include "exec/cost.h"
#include "exec/result.h"
#include "exec/statement.h"
#include "plan/user_call.h"

#include <stdlib.h>

enum {
  MOST_RETRIES = 6 /* with less memory each time; see run_place() */
};

struct engine_cursor {
  struct arena arena;
  struct plan_request request;
  struct run run;
  struct result result;
  struct report *report; /* of engine_explain() */
};

static int can_run(struct connection *connection, const struct block *block, struct error *error) {
  if (connection->offload == OFFLOAD_NEVER)
    return error_set(error, SIEVE_DECLINED, "offload is never");
  if (!device_may_exist(error))
    return error->code = SIEVE_DECLINED;
  if (!connection_is_utf8(connection))
    return error_set(error, SIEVE_DECLINED,
                     "the database is UTF-16, and kernels order text as UTF-8");
  return block_calls_user(connection, block) ? SQLITE_OK : plan_consider(block, error);
}

int engine_consider(struct connection *connection, const struct block *block, struct error *error) {
  int status = can_run(connection, block, error);
  source_tables_hold(connection);
  if (status == SQLITE_OK)
    status = cost_consider(connection, block, error);
  source_tables_release(connection);
  return status;
}

static bool is_interrupted(void *connection) {
  return connection_interrupted(connection);
}

/* The device opens while the planner reads dictionaries. */
static void plan_and_generate(struct engine_cursor *cursor, bool running) {
  struct run *run = &cursor->run;
  struct arena *arena = run->arena;
  arena_check(arena, can_run(run->connection, cursor->request.block, arena->error));
  bool settled = cost_decide(&cursor->request, running);
  device_open_soon();
  double start = clock_seconds();
  struct plan *plan = plan_block(&cursor->request);
  run->plan = plan;
  run->plan_seconds = clock_seconds() - start;
  arena_check(arena, queue_open((struct interrupt){is_interrupted, run->connection}, &run->queue,
                                arena->error));
  arena_defer(arena, queue_close, run->queue);
  run->device = queue_traits(run->queue);
  run_place(run, plan);
  run_generate(run);
  if (!settled)
    cost_decide_compiling(&cursor->request, run, running);
}

static void start(void *context) {
  struct engine_cursor *cursor = context;
  plan_and_generate(cursor, true);
  run_compile(&cursor->run);
  result_start(&cursor->result);
}

static void explain(void *context) {
  struct engine_cursor *cursor = context;
  plan_and_generate(cursor, false);
  run_describe(&cursor->run, cursor->report, false);
}

static void cursor_initialize(struct engine_cursor *cursor, struct connection *connection,
                              const struct block *block, struct parameters parameters) {
  struct arena *arena = &cursor->arena;
  cursor->request = (struct plan_request){connection, arena, block, parameters, statement_nested};
  cursor->run = (struct run){.connection = connection, .arena = arena};
  cursor->result.run = &cursor->run;
}

static void cursor_free(struct engine_cursor *cursor) {
  arena_clear(&cursor->arena);
  free(cursor);
}

int engine_open(struct connection *connection, const struct block *block,
                struct parameters parameters, struct engine_cursor **cursor, struct error *error) {
  *cursor = calloc(1, sizeof **cursor);
  if (!*cursor)
    return error_no_memory(error);
  cursor_initialize(*cursor, connection, block, parameters);
  int status = arena_run(&(*cursor)->arena, start, *cursor, error);
  for (int retries = 1; status == DEVICE_FULL && retries <= MOST_RETRIES; retries++) {
    arena_clear(&(*cursor)->arena);
    **cursor = (struct engine_cursor){0};
    cursor_initialize(*cursor, connection, block, parameters);
    (*cursor)->run.retries = retries;
    status = arena_run(&(*cursor)->arena, start, *cursor, error);
  }
  if (status == SQLITE_OK) {
    counter_add(COUNTER_DEVICE_BLOCKS, 1);
    return status;
  }
  cursor_free(*cursor);
  *cursor = NULL;
  return error->code = status == DEVICE_FULL ? SIEVE_DECLINED : status;
}

static void fetch(void *result) {
  result_fetch(result);
}

int engine_next(struct engine_cursor *cursor, const struct value **row, struct error *error) {
  struct result *result = &cursor->result;
  if (result->next_row == result->rows) {
    int status = arena_run(&cursor->arena, fetch, result, error);
    /* Rows have gone out, so it is too late to leave the block to SQLite. */
    if (status != SQLITE_OK)
      return error->code = status < 0 ? SQLITE_ERROR : status;
    if (result->rows == 0)
      return SQLITE_DONE;
  }
  *row = result->values;
  int status = result_decode(result, error);
  return status == SQLITE_OK ? SQLITE_ROW : status;
}

static void describe(void *context) {
  struct run *run = context;
  run_describe(run, &run->connection->profile, true);
}

void engine_close(struct engine_cursor *cursor) {
  if (!cursor)
    return;
  struct error error;
  int status = arena_run(&cursor->arena, describe, &cursor->run, &error);
  (void)status; /* a profile that lacks memory is cut short */
  cursor_free(cursor);
}

int engine_explain(struct connection *connection, const struct block *block,
                   struct parameters parameters, struct report *report, struct error *error) {
  struct engine_cursor cursor = {.report = report};
  cursor_initialize(&cursor, connection, block, parameters);
  source_tables_hold(connection);
  int status = arena_run(&cursor.arena, explain, &cursor, error);
  arena_clear(&cursor.arena);
  source_tables_release(connection);
  return status;
}
