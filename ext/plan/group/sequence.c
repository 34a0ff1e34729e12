#include "plan/group/sequence.h"

#include "plan/core/input.h"
#include "plan/scalar/scalar.h"

static bool chunk_ascends(const struct chunk *rowids) {
  for (uint32_t row = 1; rowids && row < rowids->rows; row++)
    if (chunk_value(rowids, row - 1).integer >= chunk_value(rowids, row).integer)
      return false;
  return true;
}

/* A stored part is in rowid order, but changed rows follow all the others. */
static bool is_in_rowid_order(struct arena *arena, struct source *source) {
  struct value highest = value_null();
  for (int part = 0; part < source->part_count; part++) {
    struct chunk_summary rowids;
    if (source->parts[part].rows == 0)
      continue;
    arena_check(arena,
                source->methods->summarize(source, part, COLUMN_ROWID, &rowids, arena->error));
    if (value_compare(&rowids.low, &highest) <= 0 || rowids.high.type == SQLITE_NULL ||
        !chunk_ascends(source_held_chunk(source, part, COLUMN_ROWID)))
      return false;
    highest = rowids.high;
  }
  return true;
}

/* The input whose positions are ordered as the expression is, which spares reading it; or NULL. */
static struct input *positioned_input(struct planner *planner, const struct expr *expr) {
  if (!expr_is_rowid(expr) || !expr->relation->table)
    return NULL;
  struct input *input = input_of(planner, expr->relation);
  return is_in_rowid_order(planner->arena, input->source) ? input : NULL;
}

static struct key_parts parts_of(struct planner *planner, const struct ordering *terms, int count) {
  struct nodes *nodes = planner->nodes;
  struct key_parts parts = {0};
  for (const struct ordering *term = terms; term < terms + count; term++) {
    int first = parts.count;
    struct input *input = positioned_input(planner, term->expr);
    if (input)
      key_parts_add(planner, &parts, input_position(planner, input), input->source->rows + 1);
    else
      group_key_create(planner, scalar_term(planner, term->expr), term->expr->collation, &parts);
    for (int i = first; i < parts.count && term->descending; i++)
      parts.values[i] = node_binary(nodes, OP_SUBTRACT, node_argument(nodes, parts.sizes[i] - 1),
                                    parts.values[i]);
  }
  return parts;
}

static bool has_loop(const struct pipeline *rows) {
  for (int i = 0; i < rows->steps.count; i++)
    if (rows->steps.items[i].first)
      return true;
  return false;
}

static bool leads_scan(struct planner *planner, const struct pipeline *rows,
                       const struct ordering *term) {
  return rows->input && !term->descending && positioned_input(planner, term->expr) == rows->input;
}

/* Whether a pipeline meets its rows in the order of these terms. */
static bool is_scanned(struct planner *planner, const struct pipeline *rows,
                       const struct ordering *terms, int count) {
  return count > 0 && leads_scan(planner, rows, terms) && !has_loop(rows);
}

/* Without a loop a scanned row gives at most one, so nothing after its rowid breaks a tie. */
static int count_needed(const struct pipeline *rows, const struct ordering *terms, int count) {
  for (int i = 0; i < count && !has_loop(rows); i++)
    if (expr_is_rowid(terms[i].expr) && terms[i].expr->relation == rows->input->relation)
      return i + 1;
  return count;
}

void sequence_sort_rows(struct planner *planner, struct pipeline *rows,
                        const struct ordering *terms, int count) {
  if (count == 0 || is_scanned(planner, rows, terms, count))
    return;
  struct key_parts parts = parts_of(planner, terms, count_needed(rows, terms, count));
  rows->words = key_parts_pack(planner, &parts, parts.values, &rows->word_count);
  planner->plan->sort_words = rows->word_count;
  planner->plan->spans_in_order = leads_scan(planner, rows, terms);
}

struct node *sequence_of_first_row(struct group_by *group_by, const struct ordering *terms,
                                   int count) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct key_parts parts = parts_of(planner, terms, count_needed(&group_by->rows, terms, count));
  int word_count;
  struct node **words = key_parts_pack(planner, &parts, parts.values, &word_count);
  if (word_count > 1)
    return NULL;
  struct node *top = node_constant(nodes, MOST_PART_SIZE);
  return node_binary(nodes, OP_SUBTRACT, top,
                     group_by_max(group_by, node_binary(nodes, OP_SUBTRACT, top, words[0])));
}

/* NULL is the least value of a key's parts. */
static struct key_parts parts_with_nulls(struct planner *planner, const struct block *block) {
  struct key_parts all = {0};
  for (const struct ordering *term = block->sequence;
       term < block->sequence + block->sequence_count; term++) {
    struct node *null = scalar_term(planner, term->expr)->null;
    if (term->nulls_first == term->descending && !node_is(null, 0))
      key_parts_add(planner, &all, term->nulls_first ? node_not(planner->nodes, null) : null, 2);
    struct key_parts own = parts_of(planner, term, 1);
    for (int i = 0; i < own.count; i++)
      key_parts_add(planner, &all, own.values[i], own.sizes[i]);
  }
  return all;
}

/* A column table that has no b-tree is read by position, and SQLite keeps the first of a tie. */
static bool first_position_wins(struct planner *planner, const struct input *input) {
  const struct relation *relation = input->relation;
  return !sequence_must_agree(planner) ||
         (relation->table && !relation->access && is_in_rowid_order(planner->arena, input->source));
}

struct node *sequence_first_position(struct group_by *nested, const struct block *block) {
  struct planner *planner = nested->planner;
  struct nodes *nodes = planner->nodes;
  struct input *input = nested->rows.input;
  struct key_parts parts = parts_with_nulls(planner, block);
  struct node *position = input_position(planner, input),
              *top = node_constant(nodes, MOST_PART_SIZE);
  struct node *size = node_argument(nodes, input->source->rows + 1);
  bool wins = first_position_wins(planner, input);
  if (wins)
    key_parts_add(planner, &parts, position, input->source->rows + 1);
  else if (planner->request.careful)
    DECLINE(planner,
            "rows of a correlated subquery tie, and only SQLite knows which it meets first");
  int count;
  struct node **words = key_parts_pack(planner, &parts, parts.values, &count);
  struct node *leads = planner->one, *best = planner->zero;
  for (int i = 0; i < count; i++) {
    struct node *merit = node_binary(nodes, OP_SUBTRACT, top, words[i]);
    best = nested->folds_after = group_by_max(nested, node_when(nodes, leads, merit));
    leads = node_and(nodes, leads, node_binary(nodes, OP_EQUAL, merit, best));
  }
  if (wins)
    return node_when(
        nodes, node_not(nodes, node_is_zero(nodes, best)),
        node_binary(nodes, OP_REMAINDER, node_binary(nodes, OP_SUBTRACT, top, best), size));
  /* The positions of several rows would add up to more than the greatest. */
  position = node_when(nodes, leads, position);
  struct node *last = group_by_max(nested, position);
  struct node *ties =
      node_binary(nodes, OP_LESS, last, group_by_add(nested, position, 0, INT64_MAX));
  planner->plan->rows_may_doubt = true;
  return node_when(nodes, node_call(nodes, "sum_report", 0, 1, OPERANDS(ties)), last);
}

const struct row_order *sequence_order(struct planner *planner) {
  const struct plan_request *request = &planner->request;
  if (!planner->order && !(planner->order = request->order)) {
    struct row_order *order = ARENA_NEW(planner->arena, struct row_order);
    *order = row_order_of(request->connection, request->arena, request->block, request->parameters);
    planner->order = order;
  }
  return planner->order;
}

bool sequence_must_agree(const struct planner *planner) {
  return planner->request.in_order && planner->request.connection->offload == OFFLOAD_AUTO;
}

bool sequence_first_may_differ(struct planner *planner, const struct pipeline *rows) {
  if (!sequence_must_agree(planner))
    return false;
  if (planner->request.block->relation_count > 1 || !rows->input)
    return true;
  const struct row_order *order = sequence_order(planner);
  return order->kind != ORDER_NATURAL || !is_scanned(planner, rows, order->terms, order->count);
}

void sequence_note_ambiguous(struct planner *planner, struct node *condition) {
  planner->ambiguous = node_or(planner->nodes, planner->ambiguous, condition);
}

/* Then SQLite spells a key as the row that holds the min() or max() does. */
static bool has_extreme(const struct block *block) {
  for (int i = 0; i < block->output_count; i++)
    if (expr_is_extreme(block->outputs[i]))
      return true;
  return false;
}

struct node *sequence_first_value(struct group_by *group_by, struct node *value, int64_t high,
                                  struct node *counts, struct node *matters) {
  struct planner *planner = group_by->planner;
  struct nodes *nodes = planner->nodes;
  struct input *input = group_by->rows.input;
  int bits = bits_for((uint64_t)high);
  struct node *mask = node_argument(nodes, ((int64_t)1 << bits) - 1);
  if (group_by->is_result && sequence_must_agree(planner) &&
      (has_extreme(planner->request.block) ||
       sequence_first_may_differ(planner, &group_by->rows))) {
    struct node *most = group_by_max(group_by, node_when(nodes, counts, value));
    struct node *below_mask = group_by_max(
        group_by, node_when(nodes, counts, node_binary(nodes, OP_SUBTRACT, mask, value)));
    struct node *varies =
        node_binary(nodes, OP_LESS, node_binary(nodes, OP_SUBTRACT, mask, below_mask), most);
    sequence_note_ambiguous(planner, node_and(nodes, matters, varies));
    return most;
  }
  if (input && bits + bits_for((uint64_t)input->source->rows) < 63) {
    struct node *rows_after =
        node_binary(nodes, OP_SUBTRACT, node_argument(nodes, input->source->rows),
                    input_position(planner, input));
    value = node_binary(nodes, OP_ADD, node_times(nodes, rows_after, (int64_t)1 << bits), value);
  }
  return node_binary(nodes, OP_BIT_AND, group_by_max(group_by, node_when(nodes, counts, value)),
                     mask);
}

struct node *sequence_sign_zero(struct group_by *group_by, struct node *real,
                                const struct term *term, struct node *null) {
  struct nodes *nodes = group_by->planner->nodes;
  if (term->interval.low > 0 || term->interval.high < 0 ||
      (term->code && term->layout->kind != LAYOUT_DOUBLE))
    return real;
  struct node *zero = node_real_constant(nodes, 0);
  struct node *bits = node_call(nodes, "as_long", INT64_MIN, INT64_MAX, OPERANDS(term->real));
  struct node *counts = node_and(nodes, node_and(nodes, node_not(nodes, null), term->is_real),
                                 node_binary(nodes, OP_EQUAL, term->real, zero));
  struct node *is_zero = node_binary(nodes, OP_EQUAL, real, zero);
  struct node *negative = sequence_first_value(group_by, node_not(nodes, node_is_zero(nodes, bits)),
                                               1, counts, is_zero);
  struct node *sign = node_binary(nodes, OP_MULTIPLY, negative, node_argument(nodes, INT64_MIN));
  return node_select(nodes, is_zero, node_real_call(nodes, "as_double", OPERANDS(sign)), real);
}
