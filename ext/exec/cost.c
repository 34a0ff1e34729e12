#include "exec/cost.h"

#include "base/counters.h"
#include "device/builtin.h"
#include "exec/account.h"
#include "exec/device_effort.h"
#include "exec/history.h"
#include "exec/resident.h"
#include "front/user_function.h"

#include <math.h>
#include <string.h>

/* Seconds, in round figures; see also exec/effort.c and exec/device_effort.c. */
static const double STARTING = 0.4; /* to open a device and compile, where that is waited for */
static const double GPU_INTERPRETER = 1;    /* to build it */
static const double RETURNING_ROW = 600e-9; /* from SQLite into a sheet */

/* A block over few rows is SQLite's unless it would take this long. */
static const double LONG_FOR_FEW_ROWS = 0.25;

/* A block that saves less than this pays no price with what other blocks have lost. */
static const double SLIGHT_SAVING = 0.02;

/* A block is handed back after so many times SQLite's time and the price, and some seconds more. */
static const double PATIENCE = 3;
static const double PATIENCE_SECONDS = 0.2, COMPILER_PATIENCE_SECONDS = 10;

/* A run with everything in place is slow if it takes so many times SQLite's time, and this more. */
static const double SLOW = 2;
static const double SLOW_SECONDS = 0.005;

/* A failed attempt is repeated only after SQLite has worked so many times as long. */
static const double DEBT_A_SECOND_WASTED = 10;

enum {
  FEW_ROWS = 10000,
  UPLOADS_FOR_A_DOWNLOAD = 4 /* since stored columns stay, and so does the block's own result */
};

#define OVERRIDE "; sieve_config('offload', 'always') overrides this"

/* Estimates only glance at an index. Reading its changes is no part of the block's own time. */
static void catch_up(struct arena *arena, const struct effort *effort) {
  for (int i = 0; i < effort->input_count; i++) {
    struct source_table *table = effort->inputs[i].relation->table;
    struct source *source = NULL;
    if (table && table->glance)
      arena_check(arena, table->open(table, &source, arena->error));
    source_release(source);
  }
}

static bool reads_ordinary(const struct effort *effort) {
  for (int i = 0; i < effort->input_count; i++)
    if (!effort->inputs[i].source && effort->inputs[i].relation->access)
      return true;
  return false;
}

static const char *why_quicker(const struct effort *effort) {
  if (effort->shortcut)
    return effort->shortcut;
  if (effort->likely_rows_out * 2 > effort->largest->rows)
    return "most rows must go back to it anyway";
  return reads_ordinary(effort) ? "the device would copy a whole table that has no sieve_index"
                                : "few rows can match";
}

static void decline_slight(struct arena *arena, const struct effort *effort) {
  if (effort->is_lookup && effort->shortcut)
    arena_fail(arena, SIEVE_DECLINED, "SQLite is quicker, since %s", effort->shortcut);
  if (effort->served_rows < FEW_ROWS && effort->seconds_for_all < LONG_FOR_FEW_ROWS)
    arena_fail(arena, SIEVE_DECLINED, "SQLite is quicker for %.0f rows" OVERRIDE,
               effort->served_rows);
}

static uint64_t table_key(const struct effort *effort, bool builtin) {
  const char *table = effort->largest->relation->sql;
  return hash_short(table, strlen(table)) + builtin;
}

static void forecast_sqlite(const struct effort *effort, struct forecast *forecast) {
  const struct plan_request *request = forecast->request;
  uint64_t shape = request->block->shape;
  forecast->estimate = effort->seconds;
  forecast->sqlite = effort->seconds * history_of(request->connection, shape)->correction;
  forecast->returning = effort->is_whole ? effort->likely_rows_out * RETURNING_ROW : 0;
  forecast->account =
      forecast->sqlite - forecast->device < SLIGHT_SAVING ? shape : table_key(effort, true);
  forecast->budget.credit = account_of(forecast->account)->seconds;
}

/* Declines a block that SQLite would run sooner than a warm device. */
static void weigh(const struct plan_request *request, const struct effort *effort,
                  const struct device_traits *device, struct forecast *forecast) {
  struct arena *arena = request->arena;
  decline_slight(arena, effort);
  assert(effort->largest); /* only a look-up has none */
  forecast->device = seconds_warm(effort, device);
  forecast_sqlite(effort, forecast);
  if (history_of(request->connection, request->block->shape)->debt > 0)
    arena_fail(arena, SIEVE_DECLINED,
               "the device was slower, or had to give up, when it last tried this" OVERRIDE);
  if (forecast->device >= forecast->sqlite)
    arena_fail(arena, SIEVE_DECLINED,
               "SQLite is quicker (about %.2g ms against %.2g), since %s" OVERRIDE,
               forecast->sqlite * 1e3, forecast->device * 1e3, why_quicker(effort));
}

/* Whether it returns every row of one table, or as many as a LIMIT allows that need no sorting. */
static bool only_lists(const struct block *block, const struct effort *effort) {
  return !block->whole && !block->grouped && block->where_count == 0 &&
         block->relation_count == 1 && (!block->limit || effort->stops_early);
}

/* SQLite orders such a join by the sizes that the tables have when it is prepared. Left alone, a
 * statement that is held across a write could therefore order its rows unlike a new one. */
static bool order_follows_sizes(const struct block *block) {
  for (int i = 0; i < block->relation_count && (!block->grouped || block->distinct); i++)
    if (block->relation_count > 1 && block->relations[i]->table && !block->relations[i]->access)
      return true;
  return false;
}

/* A question about a block or a derivation that is asked outside any run. */
struct inquiry {
  struct plan_request request;
  const struct derivation *derivation;
  bool is_lookup;
};

static int inquire(struct inquiry *inquiry, void (*work)(void *inquiry), struct error *error) {
  struct arena arena = {0};
  inquiry->request.arena = &arena;
  source_tables_hold(inquiry->request.connection);
  int status = arena_run(&arena, work, inquiry, error);
  arena_clear(&arena);
  source_tables_release(inquiry->request.connection);
  inquiry->request.arena = NULL;
  return status;
}

static void consider(void *context) {
  const struct plan_request *request = &((struct inquiry *)context)->request;
  struct effort effort = effort_estimate(request, EFFORT_BEFORE_PARAMETERS);
  decline_slight(request->arena, &effort);
  if (only_lists(request->block, &effort))
    arena_fail(request->arena, SIEVE_DECLINED, "SQLite is quicker, since %s" OVERRIDE,
               effort.stops_early ? "it stops at the LIMIT"
                                  : "most rows must go back to it anyway");
}

int cost_consider(struct connection *connection, const struct block *block, struct error *error) {
  if (connection->offload != OFFLOAD_AUTO || block_calls_user(connection, block) ||
      order_follows_sizes(block))
    return SQLITE_OK;
  return inquire(&(struct inquiry){.request = {.connection = connection, .block = block}}, consider,
                 error);
}

/* Little is known of how many rows pass its conditions. */
static bool reads_derived(const struct block *block) {
  for (int i = 0; i < block->relation_count; i++)
    if (block->relations[i]->derivation)
      return true;
  return false;
}

static void consider_sort(void *context) {
  const struct plan_request *request = &((struct inquiry *)context)->request;
  const struct block *block = request->block;
  bool is_unknown =
      block->limit && plain_value(block->limit, request->parameters).type != SQLITE_INTEGER;
  if (expr_is_indexed(block->order[0].expr) ||
      (!reads_derived(block) &&
       (is_unknown || effort_estimate(request, EFFORT_BEFORE_PARAMETERS).rows_out < FEW_ROWS)))
    arena_fail(request->arena, SIEVE_DECLINED, "SQLite has few rows to sort");
}

int cost_consider_sort(struct connection *connection, const struct block *block,
                       struct error *error) {
  return inquire(&(struct inquiry){.request = {.connection = connection, .block = block}},
                 consider_sort, error);
}

static void test_lookup(void *context) {
  struct inquiry *test = context;
  test->is_lookup = effort_of_derivation(&test->request, test->derivation, EFFORT_BEFORE_PARAMETERS)
                        .served_rows == 0;
}

bool cost_is_lookup(struct connection *connection, const struct derivation *derivation) {
  struct inquiry test = {{.connection = connection}, derivation, false};
  struct error ignored;
  return connection->offload == OFFLOAD_AUTO &&
         inquire(&test, test_lookup, &ignored) == SQLITE_OK && test.is_lookup;
}

/* What the GPU would have saved goes towards the upload, in the account of `key`. */
static void weigh_upload(struct arena *arena, uint64_t key, double saving, struct loading loading,
                         struct way *way, bool runs) {
  struct account *account = account_of(key);
  bool ready = !runs || way_gpu_is_ready(arena, false);
  double credit = !ready ? -GPU_INTERPRETER : saving > 0 ? account->seconds : 0;
  if (saving + credit + loading.builtin > loading.device)
    way->venue = VENUE_DEVICE;
  else if (runs && saving > 0)
    account_charge(account, saving);
}

static void choose_venue(const struct plan_request *request, const struct effort *effort,
                         struct loading loading, struct way *way, bool runs) {
  struct device_traits builtin = builtin_traits(), gpu;
  way->venue = VENUE_BUILTIN;
  if (history_of(request->connection, request->block->shape)->shuns_gpu ||
      effort->served_rows < FEW_ROWS || !device_may_be_gpu())
    return;
  way->leaving_seconds = loading.device + BLOCK_SECONDS;
  if (device_is_open(&gpu) && gpu.is_gpu)
    weigh_upload(request->arena, table_key(effort, false),
                 seconds_warm(effort, &builtin) - seconds_warm(effort, &gpu), loading, way, runs);
  else if (runs)
    way_gpu_is_ready(request->arena, false);
}

/* A high price is worth a closer look at SQLite's way. */
static struct effort estimate_closely(struct forecast *forecast, double price) {
  struct effort effort = effort_estimate_against(forecast->request, price);
  forecast->weighed = effort.stopped_counting ? price : INFINITY;
  return effort;
}

static double saving_of(const struct forecast *forecast) {
  return forecast->sqlite + forecast->returning - forecast->device;
}

static double weigh_saving(struct budget *budget, double price) {
  struct forecast *forecast = (struct forecast *)budget;
  if (price > 2 * forecast->weighed) {
    struct effort effort = estimate_closely(forecast, price);
    forecast_sqlite(&effort, forecast);
  }
  return saving_of(forecast);
}

/* Declines unless this run's saving, with what earlier ones have lost, repays the price. */
static void pay(double price, const char *work, struct forecast *forecast) {
  if (saving_of(forecast) + forecast->budget.credit < price) {
    forecast->budget.is_exceeded = true;
    arena_fail(forecast->request->arena, SIEVE_DECLINED,
               "SQLite needs about %.0f ms, and %s about %.0f ms; the device takes over if such "
               "queries repeat" OVERRIDE,
               ceil(forecast->sqlite * 1e3), work, ceil(price * 1e3));
  }
  forecast->budget.spent = price;
}

/* Returns what is left to pay. What a GPU costs beyond the built-in device, choose_venue() has
 * paid. */
static double set_price(struct forecast *forecast, struct loading loading, enum venue venue,
                        bool starts) {
  forecast->price = (venue == VENUE_BUILTIN ? loading.builtin : loading.device) + starts * STARTING;
  return forecast->waits ? forecast->price : fmin(forecast->price, loading.builtin);
}

/* Kernels skip chunks by their bounds as SQLite's scans do, so with everything in place a quick
 * estimate will do. A device that is not open yet is taken for a CPU. */
void cost_decide(struct plan_request *request, struct way *way, struct forecast *forecast) {
  request->budget = NULL;
  *forecast =
      (struct forecast){.budget.saving = weigh_saving, .request = request, .runs = forecast->runs};
  if (request->given && way->venue == VENUE_EITHER)
    way->venue = VENUE_BUILTIN;
  if (request->connection->offload != OFFLOAD_AUTO || request->given ||
      block_calls_user(request->connection, request->block) ||
      (request->block->approximate && way->venue != VENUE_EITHER))
    return;
  struct effort effort = effort_estimate(request, EFFORT_QUICK);
  struct loading loading = loading_of(&effort);
  if (way->venue == VENUE_EITHER)
    choose_venue(request, &effort, loading, way, forecast->runs);
  if (request->block->approximate)
    return;
  struct device_traits device = builtin_traits();
  bool starts = way->venue != VENUE_BUILTIN && !device_is_open(&device);
  forecast->waits = way->compile == COMPILE_ALWAYS || way->compile == COMPILE_MIDWAY;
  bool compiles =
      forecast->waits && !history_of(request->connection, request->block->shape)->has_run;
  double unpaid = set_price(forecast, loading, way->venue, starts || compiles);
  double preparing =
      seconds_to_catch_up(&effort) + seconds_for_dictionaries(request->block, &effort);
  bool in_place =
      unpaid + preparing < BLOCK_SECONDS && request->block->grouped && !reads_ordinary(&effort);
  if ((!in_place || effort.band_rows > 0) && effort.served_rows >= FEW_ROWS) {
    effort = estimate_closely(forecast, unpaid + preparing + seconds_for_bands(&effort));
    if (unpaid >= BLOCK_SECONDS && effort.largest && effort.largest->skipped > 0)
      unpaid = set_price(forecast, loading_of(&effort), way->venue, starts || compiles);
  }
  weigh(request, &effort, &device, forecast);
  if (effort.is_lookup && starts)
    arena_fail(request->arena, SIEVE_DECLINED,
               "so few rows match that the device is not started" OVERRIDE);
  if (!in_place)
    pay(unpaid + preparing,
        starts     ? "starting the device and uploading take"
        : compiles ? "compiling its kernels takes"
                   : "loading the columns takes",
        forecast);
  catch_up(request->arena, &effort);
  forecast->accepted = clock_seconds();
  request->budget = &forecast->budget;
}

/* Only the plan shows that a UNION ALL is read where it lies, and so may stay on the GPU. */
static void weigh_unions(const struct plan_request *request, const struct plan *plan,
                         struct way *way, bool runs) {
  struct loading loading = {0};
  double values = 0;
  for (int i = 0; i < plan->array_count; i++) {
    const struct array *array = plan->arrays[i];
    if (array->kind != ARRAY_COLUMN || array->input->source->transient || !array->input->relation ||
        !array->input->relation->derivation)
      continue;
    struct source *source = array->input->source;
    add_loading(&loading, &(struct effort_input){.source = source, .rows = (double)source->rows},
                array->layout->column);
    values += (double)source->rows;
  }
  struct device_traits builtin = builtin_traits(), gpu;
  if (values > 0 && device_is_open(&gpu) && gpu.is_gpu)
    weigh_upload(request->arena, ~request->block->shape,
                 seconds_to_scan(values, &builtin) - seconds_to_scan(values, &gpu), loading, way,
                 runs);
}

void cost_follow_rows(const struct plan_request *request, const struct plan *plan, struct way *way,
                      bool runs) {
  if (history_of(request->connection, request->block->shape)->shuns_gpu)
    return;
  double on_gpu = 0, elsewhere = 0;
  for (int i = 0; i < plan->array_count; i++) {
    const struct array *array = plan->arrays[i];
    if (array->kind != ARRAY_COLUMN)
      continue;
    const struct source *source = array->input->source;
    int64_t kept = resident_amounts(source, array->layout->column, false).device.rows;
    *(source->is_on_gpu ? &on_gpu : &elsewhere) += (double)(source->rows - kept);
  }
  if (on_gpu * UPLOADS_FOR_A_DOWNLOAD > elsewhere)
    way->venue = VENUE_DEVICE;
  else if (way->venue == VENUE_BUILTIN)
    weigh_unions(request, plan, way, runs);
}

double cost_deadline(const struct forecast *forecast) {
  return forecast->accepted
             ? clock_seconds() + (forecast->waits ? COMPILER_PATIENCE_SECONDS : PATIENCE_SECONDS) +
                   PATIENCE * (forecast->sqlite + forecast->price)
             : INFINITY;
}

void cost_note_declined(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast) {
  if (forecast->accepted && !forecast->budget.is_exceeded)
    history_of(connection, shape)->debt =
        DEBT_A_SECOND_WASTED * (clock_seconds() - forecast->accepted);
}

/* One slow run may only have built dictionaries. */
void cost_note_answered(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast) {
  struct history *history = history_of(connection, shape);
  history->has_run = true;
  if (forecast->budget.spent > fmax(saving_of(forecast), 0))
    account_of(forecast->account)->seconds = 0;
  if (!forecast->accepted || forecast->price >= BLOCK_SECONDS)
    return;
  double seconds = clock_seconds() - forecast->accepted;
  bool slow = seconds > SLOW * forecast->sqlite + SLOW_SECONDS;
  if (slow && history->slow_seconds > 0)
    history->debt = DEBT_A_SECOND_WASTED * seconds;
  history->slow_seconds = slow ? seconds : 0;
}

void cost_note_sqlite(struct connection *connection, uint64_t shape,
                      const struct forecast *forecast, double seconds, bool whole) {
  if (!(forecast->estimate > 0))
    return;
  struct history *history = history_of(connection, shape);
  seconds = whole ? seconds : fmax(seconds, forecast->sqlite);
  history->correction = seconds / forecast->estimate;
  bool was_slower = history->slow_seconds > 0 && seconds > history->slow_seconds;
  history->debt = was_slower ? 0 : fmax(history->debt - seconds, 0);
  if (forecast->budget.is_exceeded && seconds > forecast->device)
    account_charge(account_of(forecast->account), seconds - forecast->device);
}
