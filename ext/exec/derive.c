#include "exec/derive.h"

#include "base/counters.h"
#include "exec/cost.h"
#include "exec/derived.h"
#include "exec/engine.h"
#include "exec/project.h"
#include "front/row_order.h"
#include "plan/scalar/evaluate.h"
#include "sheet/gathered.h"
#include "sheet/sets.h"
#include "sheet/source.h"
#include "sheet/window.h"

enum {
  FEW_GROUPS = 256 /* whose quantiles kernels find sooner than a sort */
};

struct deriving {
  struct store *store;
  struct plan_request request;
  bool strict;
  const struct derivation *root;
  void (*finish)(struct sheet *sheet, void *context);
  void *context;
};

/* What a step must give. */
struct demand {
  bool ordered;
  int64_t rows;                  /* only so many of the first are needed; negative for all */
  const struct row_order *order; /* for a block, in place of its own; or NULL */
  const bool *needed;            /* for a window: the columns that are read later */
};

static struct sheet *derive(const struct deriving *deriving, const struct derivation *derivation,
                            struct demand demand);

static const char *step_name(const struct derivation *derivation) {
  static const char *const names[] = {
      [DERIVE_COMPOUND] = "compound", [DERIVE_DISTINCT] = "distinct", [DERIVE_SORT] = "sort",
      [DERIVE_WINDOW] = "window",     [DERIVE_GATHER] = "aggregate",  [DERIVE_PROJECT] = "project"};
  return names[derivation->kind];
}

static const char *step_detail(const struct derivation *derivation) {
  static const char *const compounds[] = {"UNION ALL", "UNION", "INTERSECT", "EXCEPT"};
  switch (derivation->kind) {
  case DERIVE_COMPOUND:
    return compounds[derivation->compound];
  case DERIVE_DISTINCT:
    return "DISTINCT";
  case DERIVE_SORT:
    return !derivation->limit ? "ORDER BY" : derivation->terms.count ? "ORDER BY, LIMIT" : "LIMIT";
  case DERIVE_WINDOW:
    return "a sort, and a pass over each partition";
  case DERIVE_GATHER:
    return "a sort, and a pass over each group";
  default:
    return derivation->filter >= 0 ? "HAVING, the result columns" : "the result columns";
  }
}

static struct report_step *note(const struct deriving *deriving, const char *operation,
                                const char *place, const char *detail) {
  struct report_step *step =
      report_add(&deriving->request.connection->profile, operation, place, "%s", detail);
  store_check_memory(deriving->store, step ? SQLITE_OK : SQLITE_NOMEM);
  return step;
}

/* As a statement, the block may still be the engine's, with a tail. */
static struct sheet *run_block(const struct deriving *deriving, const struct derivation *derivation,
                               struct demand demand) {
  struct store *store = deriving->store;
  struct plan_request request = deriving->request;
  struct arena *arena = request.arena;
  request.block = derivation->block;
  request.unsorted = !demand.ordered;
  request.order = demand.order;
  struct forecast forecast = {0};
  if (derivation->runner != RUN_AS_STATEMENT) {
    int64_t rows = request.block->order_count == 0 ? demand.rows : -1;
    struct sheet *sheet;
    int status = engine_fill(request, &forecast, store, rows, &sheet, arena->error);
    if (status != SIEVE_DECLINED || deriving->strict || derivation->runner == RUN_IN_ENGINE) {
      arena_check(arena, status);
      return sheet;
    }
    note(deriving, "tail", "sqlite",
         arena_printf(arena, "%s: %s", request.block->relations[0]->alias, arena->error->message));
  }
  double start = clock_seconds();
  struct sheet *sheet =
      sheet_of_statement(store,
                         row_order_whole_sql(request.connection, arena, request.block,
                                             request.parameters, demand.rows),
                         derivation->column_count, NULL);
  cost_note_sqlite(request.connection, request.block->shape, &forecast, clock_seconds() - start,
                   demand.rows < 0);
  return sheet;
}

static int64_t count_of(struct store *store, const struct expr *expr, int64_t otherwise) {
  struct value value = expr ? evaluate_constant(&store->evaluator, expr) : value_integer(-1);
  if (value.type != SQLITE_INTEGER)
    STORE_DECLINE(store, "LIMIT or OFFSET is not an integer");
  return value.integer < 0 ? otherwise : value.integer < INT32_MAX ? value.integer : INT32_MAX;
}

struct range {
  int64_t first, end;
};

/* The rows that a LIMIT and an OFFSET leave. */
static struct range limited_rows(struct store *store, const struct derivation *derivation) {
  int64_t first = count_of(store, derivation->offset, 0);
  return (struct range){first, first + count_of(store, derivation->limit, INT32_MAX)};
}

static void sort(struct sheet *sheet, const struct derivation *derivation, struct range kept,
                 bool ordered) {
  if (derivation->terms.count > 0 && (ordered || derivation->limit)) {
    struct order order = order_create(sheet, derivation->terms, (struct leaders){.rows = kept.end});
    sheet_keep_fields(sheet, derivation->column_count);
    order_apply(sheet, &order);
    order_free(order);
  }
  sheet_keep_fields(sheet, derivation->column_count);
  sheet_slice(sheet, kept.first, kept.end);
}

/* A group's rows must come as SQLite would meet them, for all but quantiles. */
static struct demand demand_of_groups(const struct deriving *deriving,
                                      const struct derivation *gather) {
  struct demand demand = {.rows = -1};
  for (int i = 0; i < gather->window.call_count; i++) {
    enum sheet_function function = gather->window.calls[i].function;
    demand.ordered |= function < FUNCTION_QUANTILE || function >= FUNCTION_MODE;
  }
  if (!demand.ordered)
    return demand;
  struct arena *arena = deriving->request.arena;
  struct row_order *order = ARENA_NEW(arena, struct row_order);
  *order = row_order_of(deriving->request.connection, arena, gather->block,
                        deriving->request.parameters);
  if (order->kind != ORDER_NATURAL)
    STORE_DECLINE(deriving->store, "only SQLite knows the order in which it meets a group's rows");
  demand.order = order;
  return demand;
}

/* The columns of its input that a projection or a window reads, or hands on to be read. */
static const bool *columns_read(const struct deriving *deriving,
                                const struct derivation *derivation, const bool *needed) {
  int width = derivation->input->column_count;
  bool *read = arena_array(deriving->request.arena, width, sizeof *read);
  if (derivation->kind == DERIVE_WINDOW) {
    for (int i = 0; i < width; i++)
      read[i] = !needed || needed[i];
    window_mark_columns(&derivation->window, true, read);
    return read;
  }
  if (derivation->block)
    memcpy(read, derivation->block->relations[0]->used, (size_t)width * sizeof *read);
  for (int i = 0; i <= derivation->column_count; i++) {
    int column = i < derivation->column_count ? derivation->picks[i] : derivation->filter;
    if (column >= 0 && column < width)
      read[column] = true;
  }
  return read;
}

static struct demand demand_of_input(const struct deriving *deriving,
                                     const struct derivation *derivation, struct demand demand,
                                     struct range kept) {
  struct demand inner = {.ordered = true, .rows = -1};
  if (derivation->kind == DERIVE_COMPOUND)
    inner.ordered = demand.ordered && derivation->compound == COMPOUND_ALL;
  if (derivation->kind == DERIVE_SORT)
    inner.ordered = demand.ordered || derivation->limit;
  if (derivation->kind == DERIVE_SORT && derivation->input->kind == DERIVE_BLOCK &&
      kept.end < INT32_MAX)
    inner.rows = kept.end;
  if (derivation->input->kind == DERIVE_WINDOW)
    inner.needed = columns_read(deriving, derivation, demand.needed);
  return inner;
}

static struct report_step *note_step(const struct deriving *deriving,
                                     const struct derivation *derivation, const struct sheet *sheet,
                                     double start) {
  struct arena *arena = deriving->request.arena;
  arena_check(arena, queue_finish(sheet->site->queue, arena->error));
  struct report_step *step =
      note(deriving, step_name(derivation), site_is_gpu(sheet->site) ? "gpu" : "host",
           step_detail(derivation));
  step->seconds = clock_seconds() - start;
  step->rows = sheet->rows;
  return step;
}

struct sheets {
  struct sheet **items;
  int count;
};

/* A chain of UNION ALL is joined in one go. */
static void derive_parts(const struct deriving *deriving, const struct derivation *derivation,
                         struct demand demand, struct sheets *parts) {
  if (derivation->kind == DERIVE_COMPOUND && derivation->compound == COMPOUND_ALL) {
    derive_parts(deriving, derivation->input, demand, parts);
    derivation = derivation->other;
  }
  ARENA_PUSH(deriving->request.arena, parts->items, parts->count,
             derive(deriving, derivation, demand));
}

static struct sheet *derive_compound(const struct deriving *deriving,
                                     const struct derivation *derivation, struct demand demand) {
  struct sheets parts = {0};
  derive_parts(deriving, derivation->input, demand, &parts);
  struct sheet *right = derive(deriving, derivation->other, demand);
  int64_t right_rows = right->rows;
  ARENA_PUSH(deriving->request.arena, parts.items, parts.count, right);
  double start = clock_seconds();
  struct sheet *sheet = sheet_concatenate(parts.items, parts.count);
  if (derivation->compound != COMPOUND_ALL)
    sets_combine(sheet, sheet->rows - right_rows, derivation->compound, derivation->terms);
  note_step(deriving, derivation, sheet, start);
  return sheet;
}

static struct sheet *derive(const struct deriving *deriving, const struct derivation *derivation,
                            struct demand demand) {
  if (derivation->kind == DERIVE_BLOCK)
    return run_block(deriving, derivation, demand);
  struct range kept = limited_rows(deriving->store, derivation);
  struct demand inner = demand_of_input(deriving, derivation, demand, kept);
  if (derivation->kind == DERIVE_COMPOUND)
    return derive_compound(deriving, derivation, inner);
  struct demand of_rows = derivation->other ? demand_of_groups(deriving, derivation) : inner;
  struct sheet *sheet = derive(deriving, derivation->input, inner);
  if (derivation->kernels && sheet->rows <= FEW_GROUPS)
    return derive(deriving, derivation->kernels, inner);
  struct sheet *rows = derivation->other ? derive(deriving, derivation->other, of_rows) : NULL;
  double start = clock_seconds();
  if (derivation->kind == DERIVE_SORT)
    sort(sheet, derivation, kept, demand.ordered);
  else if (derivation->kind == DERIVE_DISTINCT)
    sets_distinct(sheet, derivation->terms);
  else if (derivation->kind == DERIVE_WINDOW)
    window_apply(sheet, &derivation->window, demand.needed);
  else if (rows)
    gathered_apply(sheet, rows, &derivation->window);
  else
    project_apply(deriving->request, sheet, derivation);
  note_step(deriving, derivation, rows ? rows : sheet, start)->rows = sheet->rows;
  if (rows)
    sheet_keep_fields(rows, 0);
  return sheet;
}

static void derive_rows(void *context) {
  struct deriving *deriving = context;
  struct demand demand = {.ordered = !deriving->request.unsorted, .rows = -1};
  deriving->finish(derive(deriving, deriving->root, demand), deriving->context);
}

static int derive_once(struct deriving deriving, bool shuns_gpu, struct error *error) {
  struct arena arena = {0};
  deriving.request.arena = &arena;
  if (!(deriving.store = store_create(deriving.request)))
    return error_no_memory(error);
  deriving.store->shuns_gpu = shuns_gpu;
  int status = arena_run_both(&arena, &deriving.store->arena, derive_rows, &deriving, error);
  arena_clear(&arena);
  store_release(deriving.store);
  return status;
}

static int derive_anywhere(struct deriving deriving, struct error *error) {
  derived_hold(deriving.request.connection);
  int status = derive_once(deriving, false, error);
  if (status == DEVICE_FULL)
    status = derive_once(deriving, true, error);
  derived_release(deriving.request.connection);
  return status == DEVICE_FULL ? error->code = SIEVE_DECLINED : status;
}

static void finish_on_host(struct sheet *sheet, void *result) {
  sheet_move(sheet, store_host(sheet->store));
  store_close_sites(store_retain(sheet->store));
  *(struct sheet **)result = sheet;
}

static void finish_exactly(struct sheet *sheet, void *result) {
  for (struct field *field = sheet->fields; field < sheet->fields + sheet->field_count; field++)
    if (field->layout.kind == LAYOUT_DICTIONARY)
      field_drop_unused(sheet->site, field, sheet->rows, false);
    else
      field->layout.types = field_number_types(sheet->site, field, sheet->rows);
  finish_on_host(sheet, result);
}

int derive_sheet(struct plan_request request, const struct derivation *derivation, unsigned flags,
                 struct sheet **sheet, struct error *error) {
  return derive_anywhere(
      (struct deriving){NULL, request, flags & DERIVE_STRICTLY, derivation,
                        flags & DERIVE_EXACT_TYPES ? finish_exactly : finish_on_host,
                        (void *)sheet},
      error);
}

static void finish_as_source(struct sheet *sheet, void *result) {
  *(struct source **)result = sheet_source(sheet);
}

int derive_source(struct plan_request request, const struct derivation *derivation,
                  struct source **source, struct error *error) {
  return derive_anywhere(
      (struct deriving){NULL, request, false, derivation, finish_as_source, (void *)source}, error);
}

/* Some block must be worth it. */
int derive_consider(struct connection *connection, const struct derivation *derivation,
                    bool only_sorts, struct error *error) {
  if (derivation->kind == DERIVE_BLOCK && derivation->runner == RUN_AS_STATEMENT)
    return error_set(error, SIEVE_DECLINED, "its results need a tail");
  if (derivation->kind == DERIVE_BLOCK) {
    int status = engine_consider(connection, derivation->block, error);
    return status == SQLITE_OK && only_sorts
               ? cost_consider_sort(connection, derivation->block, error)
               : status;
  }
  int status = derive_consider(connection, derivation->input, only_sorts, error);
  return status == SIEVE_DECLINED && derivation->other
             ? derive_consider(connection, derivation->other, only_sorts, error)
             : status;
}

int derive_explain(struct plan_request request, const struct derivation *derivation,
                   struct report *report, struct error *error) {
  if (derivation->kind == DERIVE_BLOCK) {
    request.block = derivation->block;
    int status =
        derivation->runner == RUN_AS_STATEMENT
            ? error_set(error, SIEVE_DECLINED, "these rows come from a statement of their own")
            : engine_explain(request, report, error);
    if (status != SIEVE_DECLINED)
      return status;
    return report_add(report, "select", "sqlite", "%s", error->message) ? SQLITE_OK
                                                                        : error_no_memory(error);
  }
  int status = derive_explain(request, derivation->input, report, error);
  if (status == SQLITE_OK && derivation->other)
    status = derive_explain(request, derivation->other, report, error);
  if (status == SQLITE_OK &&
      !report_add(report, step_name(derivation), "host", "%s", step_detail(derivation)))
    return error_no_memory(error);
  return status;
}
