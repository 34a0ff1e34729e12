#include "exec/cost.h"

#include "base/counters.h"
#include "device/builtin.h"
#include "exec/effort.h"
#include "exec/history.h"
#include "exec/resident.h"
#include "front/user_function.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* The device's seconds, in round figures; see exec/effort.c for SQLite's. */
static const double OPENING = 0.25;
static const double CPU_PROGRAM = 0.5;
static const double GPU_PROGRAM = 0.12;
static const double UPLOADED_VALUE = 4e-9; /* with room for text and for Parquet */
static const double USUAL_UPLOAD = 0.25;   /* the share of that which numbers take */
static const double BLOCK = 150e-6;        /* to plan, launch and read back */
static const double CPU_VALUE = 0.8e-9;    /* on one compute unit */
static const double INTERPRETED_VALUE = 1.2e-9;
static const double GPU_VALUE = 0.005e-9;
static const double CROSSING_ROW = 200e-9; /* from SQLite or to it */
static const double PAIR_VALUES = 2;       /* what a pair of rows in a join without keys is worth */

/* A block that saves less than this pays no price with what other blocks have lost. */
static const double SLIGHT_SAVING = 0.02;

/* A block is handed back after so many times SQLite's time and the price, and some seconds more. */
static const double PATIENCE = 3;
static const double PATIENCE_SECONDS = 0.2;

/* A run with everything in place is slow if it takes so many times SQLite's time, and this more. */
static const double SLOW = 2;
static const double SLOW_SECONDS = 0.005;

/* A failed attempt is repeated only after SQLite has worked so many times as long. */
static const double DEBT_A_SECOND_WASTED = 10;

enum {
  FEW_ROWS = 10000
};

#define OVERRIDE "; sieve_config('offload', 'always') overrides this"

/* Microseconds that the process has lost for lack of some table or program, by its hash. */
static atomic_llong losses[256];

static atomic_llong *losses_for(uint64_t lacking) {
  return &losses[lacking % COUNT_OF(losses)];
}

static bool uses(const struct effort_input *input, int column) {
  return input->source && (!input->relation->used || input->relation->used[column]);
}

static double seconds_warm(const struct effort *effort, const struct device_traits *device) {
  double values = effort->device_pairs * PAIR_VALUES, crossing = effort->rows_out;
  for (const struct effort_input *input = effort->inputs;
       input < effort->inputs + effort->input_count; input++) {
    crossing += input->source ? 0 : input->rows;
    for (int column = 0; column < input->relation->column_count; column++)
      values += uses(input, column) ? input->rows : 0;
  }
  double value = device->builtin ? INTERPRETED_VALUE : CPU_VALUE;
  return BLOCK + crossing * CROSSING_ROW +
         values * (device->is_gpu ? GPU_VALUE : value / fmax(device->compute_units, 1));
}

static double seconds_to_upload(const struct effort *effort, bool builtin) {
  double values = 0;
  for (const struct effort_input *input = effort->inputs;
       input < effort->inputs + effort->input_count; input++)
    for (int column = 0; column < input->relation->column_count; column++) {
      if (!uses(input, column))
        continue;
      struct amounts kept =
          resident_amounts(input->source, input->relation->table_columns[column], builtin);
      int64_t rows = kept.device.rows > kept.host.rows ? kept.device.rows : kept.host.rows;
      values += fmax(input->rows - (double)rows, 0);
    }
  return values * UPLOADED_VALUE;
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
  if (effort->rows_out * 2 > effort->largest->rows)
    return "most rows must go back to it anyway";
  return reads_ordinary(effort) ? "the device would copy a whole table that has no sieve_index"
                                : "few rows can match";
}

static void decline_slight(struct arena *arena, const struct effort *effort) {
  if (effort->is_lookup && effort->shortcut)
    arena_fail(arena, SIEVE_DECLINED, "SQLite is quicker, since %s", effort->shortcut);
  if (effort->served_rows < FEW_ROWS && effort->seconds_for_all < OPENING)
    arena_fail(arena, SIEVE_DECLINED, "SQLite is quicker for %.0f rows" OVERRIDE,
               effort->served_rows);
}

/* Declines a block that SQLite would run sooner than a warm device. */
static void weigh(const struct plan_request *request, const struct effort *effort,
                  const struct device_traits *device, struct forecast *forecast) {
  struct arena *arena = request->arena;
  decline_slight(arena, effort);
  const struct history *history = history_of(request->connection, request->block->shape);
  forecast->estimate = effort->seconds;
  forecast->sqlite = effort->seconds * history->correction;
  forecast->device = seconds_warm(effort, device);
  if (history->debt > 0)
    arena_fail(arena, SIEVE_DECLINED,
               "the device was slower, or had to give up, when it last tried this" OVERRIDE);
  if (forecast->device >= forecast->sqlite)
    arena_fail(arena, SIEVE_DECLINED,
               "SQLite is quicker (about %.2g ms against %.2g), since %s" OVERRIDE,
               forecast->sqlite * 1e3, forecast->device * 1e3, why_quicker(effort));
}

/* A device that is not open yet is taken for a small CPU. */
static bool read_device(struct device_traits *device) {
  if (device_is_open(device))
    return true;
  *device = (struct device_traits){.compute_units = 2};
  return false;
}

/* Whether it returns every row of one table, or as many as a LIMIT allows that need no sorting. */
static bool only_lists(const struct block *block, const struct effort *effort) {
  return !block->grouped && block->where_count == 0 && block->relation_count == 1 &&
         (!block->limit || effort->stops_early);
}

/* SQLite orders such a join by the sizes that the tables have when it is prepared. Left alone, a
 * statement that is held across a write could therefore order its rows unlike a new one. */
static bool order_follows_sizes(const struct block *block) {
  for (int i = 0; i < block->relation_count && (!block->grouped || block->distinct); i++)
    if (block->relation_count > 1 && block->relations[i]->table && !block->relations[i]->access)
      return true;
  return false;
}

static void consider(void *context) {
  const struct plan_request *request = context;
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
  struct arena arena = {0};
  struct plan_request request = {.connection = connection, .arena = &arena, .block = block};
  int status = arena_run(&arena, consider, &request, error);
  arena_clear(&arena);
  return status;
}

/* Declines unless this run's saving, with the earlier losses, repays the price. */
static void pay(struct arena *arena, struct forecast *forecast, uint64_t lacking, const char *work,
                double price) {
  atomic_llong *lost = losses_for(lacking);
  if (forecast->sqlite - forecast->device + (double)*lost * 1e-6 < price) {
    forecast->lacks = lacking;
    arena_fail(arena, SIEVE_DECLINED,
               "SQLite needs about %.0f ms, and %s about %.0f ms; the device takes over if such "
               "queries repeat" OVERRIDE,
               ceil(forecast->sqlite * 1e3), work, ceil(price * 1e3));
  }
  if (forecast->runs && price >= BLOCK)
    *lost = 0;
}

static enum way choose_way(const struct plan_request *request, const struct effort *effort,
                           bool runs) {
  struct device_traits builtin = builtin_traits(), device;
  bool open = read_device(&device);
  struct way_costs costs = {USUAL_UPLOAD * seconds_to_upload(effort, true) +
                                seconds_warm(effort, &builtin),
                            USUAL_UPLOAD * seconds_to_upload(effort, false), open ? 0 : OPENING,
                            device.is_gpu ? GPU_PROGRAM : CPU_PROGRAM};
  return way_choose(request->block->shape, costs, runs);
}

/* Kernels skip chunks by their bounds as SQLite's scans do, so with everything in place a quick
 * estimate will do. Before the device is open its kernels cannot be written, and they may be on
 * disk, so a quarter of one program is counted. */
bool cost_decide(const struct plan_request *request, enum way *way, struct forecast *forecast) {
  *forecast = (struct forecast){.runs = forecast->runs};
  if (request->connection->offload != OFFLOAD_AUTO ||
      block_calls_user(request->connection, request->block) ||
      (request->block->approximate && *way != WAY_EITHER))
    return true;
  struct arena *arena = request->arena;
  struct effort effort = effort_estimate(request, EFFORT_QUICK);
  if (*way == WAY_EITHER)
    *way = choose_way(request, &effort, forecast->runs);
  if (request->block->approximate)
    return true;
  bool builtin = *way == WAY_INTERPRETED;
  struct device_traits device = builtin ? builtin_traits() : (struct device_traits){0};
  bool open = builtin || read_device(&device);
  /* The interpreter's time has paid for a move. */
  bool moves = *way == WAY_COMPILED_IF_READY;
  forecast->price = seconds_to_upload(&effort, builtin) + (open ? 0 : OPENING + CPU_PROGRAM / 4);
  bool in_place = forecast->price < BLOCK && request->block->grouped && !reads_ordinary(&effort);
  if (!in_place && effort.served_rows >= FEW_ROWS)
    effort = effort_estimate(request, EFFORT_FULL);
  weigh(request, &effort, &device, forecast);
  if (effort.is_lookup && !open)
    arena_fail(arena, SIEVE_DECLINED, "so few rows match that the device is not started" OVERRIDE);
  const char *table = effort.largest->relation->sql;
  if (!in_place && !moves)
    pay(arena, forecast,
        forecast->sqlite - forecast->device < SLIGHT_SAVING ? request->block->shape
                                                            : hash_short(table, strlen(table)),
        builtin ? "loading the columns takes"
        : open  ? "uploading the columns takes"
                : "starting the device and uploading take",
        forecast->price);
  forecast->accepted = clock_seconds();
  return builtin || moves || !open;
}

void cost_decide_compiling(const struct plan_request *request, const struct run *run, bool counted,
                           struct forecast *forecast) {
  uint64_t missing = 0;
  double price = 0;
  for (int i = 0; i < run->stage_count && forecast->accepted && !run->device->builtin; i++)
    if (!program_is_compiled(run->stages[i].kernel.source.key)) {
      missing = run->stages[i].kernel.source.key.low;
      price += run->device->is_gpu ? GPU_PROGRAM : CPU_PROGRAM;
    }
  forecast->price += price;
  if (price == 0 || counted)
    return;
  struct effort effort = effort_estimate(request, EFFORT_FULL);
  weigh(request, &effort, run->device, forecast);
  pay(request->arena, forecast, missing, "compiling its kernels takes", price);
}

double cost_deadline(const struct forecast *forecast) {
  return forecast->accepted
             ? clock_seconds() + PATIENCE_SECONDS + PATIENCE * (forecast->sqlite + forecast->price)
             : INFINITY;
}

void cost_note_declined(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast) {
  if (forecast->accepted && !forecast->lacks)
    history_of(connection, shape)->debt =
        DEBT_A_SECOND_WASTED * (clock_seconds() - forecast->accepted);
}

/* One slow run may only have built dictionaries. */
void cost_note_answered(struct connection *connection, uint64_t shape,
                        const struct forecast *forecast) {
  if (!forecast->accepted || forecast->price >= BLOCK)
    return;
  struct history *history = history_of(connection, shape);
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
  if (forecast->lacks && seconds > forecast->device)
    *losses_for(forecast->lacks) += (long long)((seconds - forecast->device) * 1e6);
}
