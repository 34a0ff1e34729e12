#include "exec/engine.h"

#include "base/counters.h"
#include "device/builtin.h"
#include "exec/cost.h"
#include "exec/derived.h"
#include "exec/fill.h"
#include "exec/history.h"
#include "exec/result.h"
#include "front/own_sums.h"
#include "front/user_function.h"
#include "host/transaction.h"
#include "plan/planner.h"

#include <math.h>
#include <stdlib.h>

enum {
  MOST_RETRIES = 6 /* with less memory each time; see run_place() */
};

/* What engine_fill() asks for. */
struct filling {
  struct store *store;
  int64_t rows;
  struct sheet *sheet;
};

struct engine_cursor {
  struct arena arena;
  struct plan_request request;
  struct run run;
  struct result result;
  struct forecast forecast;
  double deadline; /* by the clock; see cost_deadline() */
  struct filling *filling;
  struct report *report; /* of engine_explain() */
  const char *moved;     /* why it runs on a CPU device and not on the chosen one, or NULL */
  bool may_move;         /* if it fails now, the cause is the GPU's */
  bool may_interpret;    /* if it is declined now, the cause is the driver's */
  bool gave_up;
};

/* Sets the way that is allowed, unless `way` is NULL: then no device is needed. */
static int can_run(struct connection *connection, const struct block *block, struct way *way,
                   struct error *error) {
  if (connection->offload == OFFLOAD_NEVER)
    return error_set(error, SIEVE_DECLINED, "offload is never");
  bool calls_user = block_calls_user(connection, block);
  if (way && (*way = way_allowed(connection, calls_user, error)).venue == VENUE_NONE)
    return error->code = SIEVE_DECLINED;
  if (connection_require_utf8(connection, error) != SQLITE_OK)
    return error->code;
  return calls_user ? SQLITE_OK : plan_consider(block, error);
}

/* A subquery's sums may be the device's in one run of the block around it. So in every run it must
 * be a block too, which has the same sums if it falls back. */
static bool is_inner_sum(const struct connection *connection, const struct block *block) {
  for (int i = 0; i < block->output_count && connection->running_blocks > 0; i++)
    if (own_sums_serve(block->outputs[i]))
      return true;
  return false;
}

/* A process that has no device rewrites what one with a device would, so that their rows agree. */
int engine_consider(struct connection *connection, const struct block *block, struct error *error) {
  struct way way;
  int status = can_run(connection, block, connection->offload != OFFLOAD_AUTO ? &way : NULL, error);
  if (status == SQLITE_OK && !is_inner_sum(connection, block))
    status = cost_consider(connection, block, error);
  return status;
}

static bool must_stop(void *context) {
  const struct engine_cursor *cursor = context;
  return connection_interrupted(cursor->run.connection) || clock_seconds() > cursor->deadline;
}

static void open_queue(struct engine_cursor *cursor) {
  struct run *run = &cursor->run;
  struct interrupt interrupt = {must_stop, cursor};
  if (cursor->moved) {
    arena_check(run->arena, queue_open_cpu(interrupt, &run->queue, run->arena->error));
    arena_defer(run->arena, queue_close, run->queue);
  } else {
    run->queue = way_open_queue(run->arena, run->way.venue, interrupt);
  }
  run->device = queue_traits(run->queue);
}

/* The device opens while the planner reads dictionaries. A user's code has opened it already. */
static void plan_and_generate(struct engine_cursor *cursor) {
  struct run *run = &cursor->run;
  struct arena *arena = run->arena;
  struct way allowed = {0};
  arena_check(arena, can_run(run->connection, cursor->request.block, &allowed, arena->error));
  if (run->way.venue == VENUE_NONE)
    run->way = allowed;
  bool is_open_to_cost = run->way.venue == VENUE_EITHER;
  cost_decide(&cursor->request, &run->way, &cursor->forecast);
  bool calls_user = run->calls_user = block_calls_user(run->connection, cursor->request.block);
  if (calls_user) {
    open_queue(cursor);
    cursor->request.device = run->device;
    cursor->may_move = run->device->is_gpu && !run->device->fp64;
  }
  if (run->way.venue != VENUE_BUILTIN)
    device_open_soon();
  double start = clock_seconds();
  struct plan *plan = plan_block(&cursor->request);
  run->plan = plan;
  run_recall_growth(run);
  run->plan_seconds = clock_seconds() - start;
  if (is_open_to_cost)
    cost_follow_rows(&cursor->request, plan, &run->way, cursor->forecast.runs);
  cursor->may_interpret = run->way.venue != VENUE_BUILTIN && !calls_user &&
                          (builtin_use() == BUILTIN_FREELY || run->way.compile != COMPILE_ALWAYS);
  if (calls_user)
    cursor->may_move = run->device->is_gpu;
  else
    open_queue(cursor);
  run_place(run, plan);
  run_generate(run);
}

static void fill(void *context) {
  struct engine_cursor *cursor = context;
  struct filling *filling = cursor->filling;
  filling->sheet = fill_sheet(&cursor->run, filling->store, filling->rows);
}

static void start_rows(struct engine_cursor *cursor) {
  result_start(&cursor->result);
  const struct group_table *cells = run_last_stage(&cursor->run)->pipeline->cells;
  if (cells && cells->report && cursor->result.span.end < cursor->result.span.batch_end)
    arena_fail(&cursor->arena, SUMS_IN_DOUBT, "rows would go out before every sum is checked");
}

static void start(void *context) {
  struct engine_cursor *cursor = context;
  cursor->forecast.runs = true;
  plan_and_generate(cursor);
  cursor->deadline = cost_deadline(&cursor->forecast);
  run_compile(&cursor->run);
  cursor->may_interpret = false;
  struct arena *arena = &cursor->arena;
  if (cursor->filling)
    arena_check(arena,
                arena_run_both(arena, &cursor->filling->store->arena, fill, cursor, arena->error));
  else
    start_rows(cursor);
  cursor->deadline = INFINITY;
}

static void explain(void *context) {
  struct engine_cursor *cursor = context;
  cursor->run.explains = true;
  plan_and_generate(cursor);
  run_describe(&cursor->run, cursor->report, false);
}

static void cursor_initialize(struct engine_cursor *cursor, struct plan_request request) {
  struct arena *arena = &cursor->arena;
  struct connection *connection = request.connection;
  cursor->request = request;
  cursor->request.arena = arena;
  cursor->request.device = NULL;
  cursor->request.careful |= history_of(connection, request.block->shape)->careful;
  cursor->request.derive = derived_open;
  cursor->request.in_order = !request.block->approximate && !request.given;
  cursor->deadline = INFINITY;
  cursor->run =
      (struct run){.connection = connection, .arena = arena, .shape = request.block->shape};
  cursor->result.run = &cursor->run;
}

static void cursor_free(struct engine_cursor *cursor) {
  arena_clear(&cursor->arena);
  free(cursor);
}

static void cursor_reset(struct engine_cursor *cursor, int retries, const char *moved) {
  struct plan_request request = cursor->request;
  struct way way = cursor->run.way;
  arena_clear(&cursor->arena);
  *cursor =
      (struct engine_cursor){.moved = moved, .filling = cursor->filling, .report = cursor->report};
  cursor_initialize(cursor, request);
  cursor->run.retries = retries;
  cursor->run.way = way;
}

static int run_again(struct engine_cursor *cursor, struct way way, void (*work)(void *),
                     struct error *error) {
  cursor->run.way = way;
  cursor_reset(cursor, cursor->run.retries, NULL);
  return arena_run(&cursor->arena, work, cursor, error);
}

static bool met_a_kernels_limit(const struct run *run) {
  struct device_traits now;
  return run->device && device_is_open(&now) && now.group_size < run->device->group_size;
}

/* What the driver cannot do, or cannot do yet, is planned again for the built-in device. */
static int run_either_way(struct engine_cursor *cursor, void (*work)(void *), struct error *error) {
  const struct run *run = &cursor->run;
  int status = arena_run(&cursor->arena, work, cursor, error);
  if (status == GPU_IS_READY)
    status = run_again(cursor, (struct way){VENUE_DEVICE, run->way.compile, 0}, work, error);
  while (status == SIEVE_DECLINED && met_a_kernels_limit(run))
    status = run_again(cursor, run->way, work, error);
  if (status != SIEVE_DECLINED || !cursor->may_interpret)
    return status;
  history_of(run->connection, run->shape)->shuns_gpu = !run->needs_compiler;
  return run_again(cursor, WAY_ALONE, work, error);
}

/* The second plan is careful, and so leaves no sum in doubt. */
static int attempt(struct engine_cursor *cursor, struct error *error) {
  int status = run_either_way(cursor, start, error);
  if (status != SUMS_IN_DOUBT)
    return status;
  history_of(cursor->request.connection, cursor->request.block->shape)->careful = true;
  cursor->request.careful = true; /* even if there is no memory for histories */
  cursor_reset(cursor, cursor->run.retries, cursor->moved);
  return run_either_way(cursor, start, error);
}

static int restart(struct engine_cursor *cursor, int retries, const char *moved,
                   struct error *error) {
  cursor_reset(cursor, retries, moved);
  return attempt(cursor, error);
}

/* SQLite could only launch a user's code row by row, so a CPU device is tried first. */
static int move_to_cpu(struct engine_cursor *cursor, struct error *error) {
  struct error reason = *error;
  int status = restart(cursor, 0, reason.message, error);
  cursor->moved = NULL;
  if (status < 0)
    *error = reason;
  if (status == SQLITE_OK && !report_add(&cursor->run.connection->profile, "move", "cpu",
                                         "moved to a CPU device, since %s", reason.message))
    return error_no_memory(error);
  return status;
}

static int open_cursor(struct plan_request request, struct filling *filling,
                       struct forecast *forecast, struct engine_cursor **cursor,
                       struct error *error) {
  struct connection *connection = request.connection;
  *cursor = calloc(1, sizeof **cursor);
  if (!*cursor)
    return error_no_memory(error);
  cursor_initialize(*cursor, request);
  (*cursor)->filling = filling;
  unsigned state = transaction_state(connection);
  derived_hold(connection);
  int status = attempt(*cursor, error);
  for (int retries = 1; status == DEVICE_FULL && retries <= MOST_RETRIES; retries++)
    status = restart(*cursor, retries, NULL, error);
  if ((status == DEVICE_FULL || status == SIEVE_DECLINED) && (*cursor)->may_move)
    status = move_to_cpu(*cursor, error);
  else if (status == DEVICE_FULL && (*cursor)->run.way.venue != VENUE_BUILTIN &&
           builtin_use() == BUILTIN_FREELY) {
    (*cursor)->run.way = WAY_ALONE;
    status = restart(*cursor, 0, NULL, error);
  }
  derived_release(connection);
  if (status == SQLITE_INTERRUPT && clock_seconds() > (*cursor)->deadline &&
      !connection_interrupted(connection))
    status = error_set(error, SIEVE_DECLINED,
                       "it was handed back, having run far longer than SQLite should need");
  status = transaction_confirm(connection, state, status, error);
  if (forecast)
    *forecast = (*cursor)->forecast;
  if (status == SIEVE_DECLINED || status == DEVICE_FULL)
    cost_note_declined(connection, request.block->shape, &(*cursor)->forecast);
  if (status == SQLITE_OK) {
    cost_note_answered(connection, request.block->shape, &(*cursor)->forecast);
    counter_add(COUNTER_DEVICE_BLOCKS, 1);
    return status;
  }
  cursor_free(*cursor);
  *cursor = NULL;
  return error->code = status == DEVICE_FULL ? SIEVE_DECLINED : status;
}

int engine_open(struct plan_request request, struct forecast *forecast,
                struct engine_cursor **cursor, struct error *error) {
  return open_cursor(request, NULL, forecast, cursor, error);
}

static void fetch(void *result) {
  result_fetch(result);
}

int engine_next(struct engine_cursor *cursor, const struct value **row, struct error *error) {
  struct result *result = &cursor->result;
  if (result->next_row == result->rows) {
    int status = arena_run(&cursor->arena, fetch, result, error);
    cursor->gave_up = status < 0;
    if (status != SQLITE_OK)
      return error->code = cursor->gave_up ? SQLITE_ERROR : status;
    if (result->rows == 0)
      return SQLITE_DONE;
  }
  *row = result->values;
  int status = result_decode(result, error);
  return status == SQLITE_OK ? SQLITE_ROW : status;
}

bool engine_gave_up(const struct engine_cursor *cursor) {
  return cursor->gave_up;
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
  for (int i = 0; i < cursor->run.stage_count; i++)
    stage_note(&cursor->run, &cursor->run.stages[i]);
  if (cursor->run.histogram)
    stage_note(&cursor->run, cursor->run.histogram);
  cursor_free(cursor);
}

int engine_fill(struct plan_request request, struct forecast *forecast, struct store *store,
                int64_t rows, struct sheet **sheet, struct error *error) {
  struct filling filling = {store, rows, NULL};
  struct engine_cursor *cursor;
  int status = open_cursor(request, &filling, forecast, &cursor, error);
  engine_close(cursor);
  *sheet = filling.sheet;
  return status;
}

int engine_explain(struct plan_request request, struct report *report, struct error *error) {
  struct connection *connection = request.connection;
  struct engine_cursor cursor = {.report = report};
  cursor_initialize(&cursor, request);
  source_tables_hold(connection);
  derived_hold(connection);
  int status = run_either_way(&cursor, explain, error);
  derived_release(connection);
  arena_clear(&cursor.arena);
  source_tables_release(connection);
  return status;
}
