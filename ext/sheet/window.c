#include "sheet/window.h"

#include "plan/scalar/evaluate.h"
#include "sheet/frames.h"

#include "../../kernels/sheet/window.cl"

_Static_assert((int)NUMBER_TILE == FUNCTION_NTILE, "kernels number functions as the binder does");

static int64_t constant_of(const struct sorted_window *sorted, const struct sheet_call *call) {
  bool may_be_zero = call->function == FUNCTION_LAG || call->function == FUNCTION_LEAD;
  return call->constant ? window_count(sorted->sheet->store, call->constant, !may_be_zero) : 1;
}

static struct field number(const struct sorted_window *sorted, const struct sheet_call *call) {
  struct site *site = sorted->sheet->site;
  int64_t rows = sorted->sheet->rows;
  bool is_real = call->function == FUNCTION_PERCENT_RANK || call->function == FUNCTION_CUME_DIST;
  struct device_buffer *words = site_array(site, rows, is_real ? sizeof(double) : sizeof(uint32_t));
  RUN(site, number_rows, rows, FRAMES_OF_SORTED call->function, constant_of(sorted, call), words);
  if (is_real)
    return field_of_numbers(site, (struct numbers){words, NULL, SQLITE_FLOAT}, rows);
  return (struct field){words, .layout = {LAYOUT_INTEGER, .width = sizeof(uint32_t), .low = 1,
                                          .high = (uint64_t)rows, .types = 1U << SQLITE_INTEGER}};
}

/* Of equal values SQLite gives the first if no row ever leaves its aggregate, and else the last. */
static void pick_best(const struct sorted_window *sorted, const struct sheet_call *call,
                      struct field *argument, struct device_buffer *picks) {
  struct site *site = sorted->sheet->site;
  const struct frame *frame = &sorted->window->frame;
  int64_t rows = sorted->sheet->rows, flip = call->function == FUNCTION_MIN ? -1 : 0;
  bool takes_last = frame->start.kind != BOUND_UNBOUNDED && frame->exclusion == EXCLUDE_UNSAID;
  struct ranking ranking = ranking_create(site, argument, rows, call->collation);
  struct device_buffer *tree = site_array(site, rows / (BRANCHES - 1), sizeof(uint32_t));
  for (int64_t nodes = rows / BRANCHES, below = -1, level = 0; nodes > 0; nodes /= BRANCHES) {
    RUN(site, grow_tree, nodes, column_of(argument), ranking.ranks, flip, takes_last, tree, below,
        level);
    below = level;
    level += nodes;
  }
  RUN(site, pick_extremes, rows, FRAMES_OF_SORTED column_of(argument), ranking.ranks, flip,
      takes_last, tree, picks);
  site_free(site, tree);
  site_free(site, ranking.ranks);
}

static struct field_part part_of(const struct sheet *sheet, int column) {
  return (struct field_part){
      field_copy(sheet->site, sheet->site, &sheet->fields[column], sheet->rows), sheet->rows};
}

static struct field pick(const struct sorted_window *sorted, const struct sheet_call *call) {
  const struct sheet *sheet = sorted->sheet;
  struct site *site = sheet->site;
  enum sheet_function function = call->function;
  struct field argument = part_of(sheet, call->argument).field;
  if (call->second >= 0)
    argument = field_concatenate(
        site, (struct field_part[]){{argument, sheet->rows}, part_of(sheet, call->second)}, 2);
  struct device_buffer *picks = site_array(site, sheet->rows, sizeof(uint32_t));
  int64_t count = constant_of(sorted, call);
  if (function == FUNCTION_LAG || function == FUNCTION_LEAD)
    RUN(site, pick_neighbours, sheet->rows,
        FRAMES_OF_SORTED function == FUNCTION_LAG ? -count : count, call->second >= 0, picks);
  else if (function == FUNCTION_MIN || function == FUNCTION_MAX)
    pick_best(sorted, call, &argument, picks);
  else
    RUN(site, pick_places, sheet->rows,
        FRAMES_OF_SORTED function == FUNCTION_LAST_VALUE ? 0 : count, picks);
  struct field picked = field_gather(site, &argument, picks, sheet->rows, true);
  site_free(site, picks);
  field_free(site, argument);
  return picked;
}

void window_mark_columns(const struct window *window, bool with_terms, bool *read) {
  for (const struct sheet_call *call = window->calls; call < window->calls + window->call_count;
       call++) {
    if (call->argument >= 0)
      read[call->argument] = true;
    if (call->second >= 0)
      read[call->second] = true;
  }
  for (int i = 0; i < window->terms.count; i++)
    if (with_terms || (i == window->partition_count && frames_read_key(window)))
      read[window->terms.items[i].column] = true;
}

/* A field that was only sorted by need not be put in order. */
static void drop_unread(struct sheet *sheet, const struct window *window, const bool *needed) {
  bool *read = arena_array(&sheet->store->arena, sheet->field_count, sizeof *read);
  memcpy(read, needed, (size_t)sheet->field_count * sizeof *read);
  window_mark_columns(window, false, read);
  sheet_drop_unneeded(sheet, read);
}

void window_apply(struct sheet *sheet, const struct window *window, const bool *needed) {
  struct leaders leaders = {INT64_MAX, window->partition_count, true};
  if (window->leaders) {
    struct value most = evaluate_constant(&sheet->store->evaluator, window->leaders);
    leaders.rows = most.type == SQLITE_INTEGER ? most.integer : INT64_MAX;
  }
  struct sorted_window sorted = {sheet, window,
                                 .order = order_create(sheet, window->terms, leaders)};
  drop_unread(sheet, window, needed);
  order_apply(sheet, &sorted.order);
  site_free(sheet->site, sorted.order.rows);
  sorted.order.rows = NULL;
  frames_open(&sorted);
  for (const struct sheet_call *call = window->calls; call < window->calls + window->call_count;
       call++)
    sheet_add_field(sheet, call->function < FUNCTION_LAG     ? number(&sorted, call)
                           : call->function < FUNCTION_COUNT ? pick(&sorted, call)
                                                             : window_sum(&sorted, call));
  frames_close(&sorted);
  order_free(sorted.order);
}
