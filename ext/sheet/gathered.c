/* Quantiles are found where the rows lie. The others are the host's work. */
#include "sheet/gathered.h"

#include "base/parallel.h"
#include "device/builtin.h"
#include "plan/scalar/evaluate.h"
#include "sheet/joined_text.h"
#include "sheet/step.h"
#include "stats/summary.h"

#include "../../kernels/sheet/quantile.cl"

enum {
  SLICES = 256 /* of the groups, for threads to take */
};

struct evaluation {
  struct sheet *rows;
  const struct sheet_call *call;
  struct order order;
  struct selection groups;
  int key_count;

  /* On the host: */
  struct field argument, second;
  const uint32_t *ordered, *starts;
  const uint16_t *depths;
  void *results;
  uint8_t *types;
  void (*work)(const struct evaluation *evaluation, int64_t group);
};

static struct field numbers_of(const struct sheet *rows, int column) {
  struct field numbers;
  if (!field_as_numbers(rows->site, &rows->fields[column], rows->rows, &numbers))
    STORE_DECLINE(rows->store, "a statistic is asked of text, or of reals and huge integers");
  return numbers;
}

static double fraction_of(struct store *store, const struct sheet_call *call) {
  struct value value =
      call->constant ? evaluate_constant(&store->evaluator, call->constant) : value_real(0.5);
  double fraction = value_is_number(&value) ? number_as_real(&value) : -1;
  fraction /= call->function == FUNCTION_PERCENTILE ? 100 : 1;
  if (!(fraction >= 0 && fraction <= 1))
    STORE_DECLINE(store, "a percentile is out of range");
  return fraction;
}

static struct field quantiles(const struct evaluation *evaluation) {
  struct site *site = evaluation->rows->site;
  enum sheet_function function = evaluation->call->function;
  int64_t groups = evaluation->groups.count;
  struct field argument = numbers_of(evaluation->rows, evaluation->call->argument);
  struct numbers results = numbers_create(site, groups);
  RUN(site, find_quantiles, groups, evaluation->order.rows, evaluation->groups.list,
      column_of(&argument),
      .rule = function == FUNCTION_QUANTILE          ? QUANTILE_OWN
              : function == FUNCTION_PERCENTILE_DISC ? QUANTILE_DISCRETE
                                                     : QUANTILE_CONTINUOUS,
      as_long(fraction_of(site->store, evaluation->call)), results.words, results.types,
      site_ask(site));
  if (site_answers(site).words[0])
    STORE_DECLINE(site->store, "a percentile is asked of infinite values");
  field_free(site, argument);
  return field_of_numbers(site, results, groups);
}

static struct value value_at(const struct evaluation *evaluation, const struct field *field,
                             int64_t place) {
  return field_value(field, evaluation->ordered[place]);
}

static void correlate(const struct evaluation *evaluation, int64_t group) {
  struct comoments pairs = {0};
  for (int64_t place = evaluation->starts[group]; place < evaluation->starts[group + 1]; place++) {
    struct value x = value_at(evaluation, &evaluation->argument, place);
    struct value y = value_at(evaluation, &evaluation->second, place);
    if (x.type != SQLITE_NULL && y.type != SQLITE_NULL)
      comoments_add(&pairs, number_as_real(&x), number_as_real(&y));
  }
  double correlation = ((double *)evaluation->results)[group] = comoments_correlation(&pairs);
  evaluation->types[group] = isnan(correlation) ? SQLITE_NULL : SQLITE_FLOAT;
}

/* The first of the longest runs of equal values. NULLs come last. */
static void pick_mode(const struct evaluation *evaluation, int64_t group) {
  uint32_t *pick = (uint32_t *)evaluation->results + group;
  int64_t last = evaluation->starts[group + 1], longest = 0;
  *pick = NO_ROW;
  for (int64_t first = evaluation->starts[group], end; first < last; first = end) {
    for (end = first + 1; end < last && evaluation->depths[end] > evaluation->key_count + 1;)
      end++;
    if (end - first > longest &&
        value_at(evaluation, &evaluation->argument, first).type != SQLITE_NULL) {
      longest = end - first;
      *pick = evaluation->ordered[first];
    }
  }
}

static void pick_first(const struct evaluation *evaluation, int64_t group) {
  uint32_t first = evaluation->starts[group];
  bool has_value = first < evaluation->starts[group + 1] &&
                   value_at(evaluation, &evaluation->second, first).type != SQLITE_NULL;
  ((uint32_t *)evaluation->results)[group] = has_value ? evaluation->ordered[first] : NO_ROW;
}

static int work_on_slice(void *context, int64_t slice, int worker, struct error *error) {
  (void)worker, (void)error;
  const struct evaluation *evaluation = context;
  int64_t groups = evaluation->groups.count;
  for (int64_t group = groups * slice / SLICES; group < groups * (slice + 1) / SLICES; group++)
    evaluation->work(evaluation, group);
  return SQLITE_OK;
}

static void for_groups(struct evaluation *evaluation,
                       void (*work)(const struct evaluation *evaluation, int64_t group)) {
  struct arena *arena = &evaluation->rows->store->arena;
  evaluation->work = work;
  arena_check(arena, parallel_for(SLICES, work_on_slice, evaluation, arena->error));
}

static struct field correlations(struct evaluation *evaluation) {
  struct site *host = evaluation->rows->site;
  struct numbers results = numbers_create(host, evaluation->groups.count);
  evaluation->argument = numbers_of(evaluation->rows, evaluation->call->argument);
  evaluation->second = numbers_of(evaluation->rows, evaluation->call->second);
  evaluation->results = device_buffer_address(results.words);
  evaluation->types = device_buffer_address(results.types);
  for_groups(evaluation, correlate);
  field_free(host, evaluation->argument);
  field_free(host, evaluation->second);
  return field_of_numbers(host, results, evaluation->groups.count);
}

static struct field evaluate_on_host(struct evaluation *evaluation) {
  const struct sheet *rows = evaluation->rows;
  const struct sheet_call *call = evaluation->call;
  int64_t groups = evaluation->groups.count;
  evaluation->ordered = device_buffer_address(evaluation->order.rows);
  evaluation->depths = device_buffer_address(evaluation->order.depths);
  evaluation->starts = device_buffer_address(evaluation->groups.list);
  evaluation->argument = rows->fields[call->argument];
  evaluation->second = rows->fields[call->second >= 0 ? call->second : call->argument];
  if (call->function == FUNCTION_CONCATENATE)
    return joined_texts(rows, call, evaluation->ordered, evaluation->starts, groups);
  if (call->function == FUNCTION_CORRELATION)
    return correlations(evaluation);
  struct device_buffer *picks = site_array(rows->site, groups, sizeof(uint32_t));
  evaluation->results = device_buffer_address(picks);
  for_groups(evaluation, call->function == FUNCTION_MODE ? pick_mode : pick_first);
  struct field picked = field_gather(rows->site, &evaluation->argument, picks, groups, true);
  site_free(rows->site, picks);
  return picked;
}

/* Without keys there is one group, even of no rows. */
static void find_groups(struct evaluation *evaluation, int64_t expected) {
  struct site *site = evaluation->rows->site;
  if (evaluation->key_count == 0 && evaluation->order.count == 0)
    evaluation->groups = (struct selection){words_repeat(site, 0, sizeof(uint32_t), 2), NULL, 1};
  else
    evaluation->groups = order_runs(&evaluation->order, evaluation->key_count);
  if (evaluation->groups.count != expected)
    STORE_DECLINE(site->store, "the rows changed while they were read");
}

void gathered_apply(struct sheet *groups, struct sheet *rows, const struct window *grouping) {
  for (const struct sheet_call *call = grouping->calls;
       call < grouping->calls + grouping->call_count; call++) {
    struct evaluation evaluation = {rows, call, order_create(rows, call->terms, ALL_ROWS),
                                    .key_count = grouping->partition_count};
    bool is_quantile = call->function >= FUNCTION_QUANTILE && call->function < FUNCTION_MODE;
    if (!is_quantile) {
      sheet_move(rows, store_host(rows->store));
      order_move(&evaluation.order, rows->site);
    }
    find_groups(&evaluation, groups->rows);
    struct field field = is_quantile ? quantiles(&evaluation) : evaluate_on_host(&evaluation);
    sheet_add_field(groups, field_copy(groups->site, rows->site, &field, groups->rows));
    field_free(rows->site, field);
    selection_free(rows->site, evaluation.groups);
    order_free(evaluation.order);
  }
}
