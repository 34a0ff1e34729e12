#include "plan/hints.h"

#include "plan/group/group_by.h"
#include "plan/group/sequence.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/partwise.h"
#include "plan/scalar/scalar.h"

enum {
  FEW_ROWS = 2048, /* cheaper to hand to SQLite than to filter by a hint */
  LONG_SCAN = 1 << 23,
  RANK_CELLS = 2048
};

static void apply_having(void *context) {
  struct block_plan *plan = context;
  struct planner *planner = plan->planner;
  struct node *kept = scalar_truth(planner, scalar_term(planner, plan->block->having));
  steps_add_filter(planner, &plan->last.steps, node_or(planner->nodes, kept, plan->overflow));
}

static int64_t constant_count(struct planner *planner, const struct expr *expr) {
  if (!expr)
    return 0;
  struct value value = expr_is_constant(expr) ? evaluate_constant(planner, expr) : value_null();
  if (value.type != SQLITE_INTEGER || value.integer < 0 || value.integer > INT32_MAX)
    DECLINE(planner, "LIMIT or OFFSET is not a small integer");
  return value.integer;
}

static int64_t wanted_rows(struct block_plan *plan) {
  return constant_count(plan->planner, plan->block->limit) +
         constant_count(plan->planner, plan->block->offset);
}

struct counting {
  struct block_plan *plan;
  double rows;
};

static void count_wanted(void *context) {
  struct counting *counting = context;
  counting->rows = (double)wanted_rows(counting->plan);
}

double hints_wanted_rows(struct block_plan *plan) {
  struct counting counting = {plan, INFINITY};
  if (plan->block->limit)
    planner_attempt(plan->planner, count_wanted, &counting);
  return counting.rows;
}

/* Ranks follow the first ORDER BY term, and fit a positive long with room for NULL at both ends. */
static struct node *rank_of(struct planner *planner, const struct ordering *ordering,
                            int64_t *highest) {
  struct nodes *nodes = planner->nodes;
  const struct term *term = partwise_rank(planner, ordering->expr);
  term = term ? term : scalar_term(planner, ordering->expr);
  uint64_t high;
  struct node *rank = term_order(planner, term, ordering->expr->collation, &high);
  if (high >> 62) {
    rank = node_binary(nodes, OP_BIT_AND,
                       node_binary(nodes, OP_SHIFT_RIGHT, rank, node_constant(nodes, 2)),
                       node_constant(nodes, INT64_MAX / 2));
    high >>= 2;
  }
  *highest = (int64_t)high + 2;
  rank = ordering->descending
             ? node_binary(nodes, OP_SUBTRACT, node_argument(nodes, *highest - 1), rank)
             : node_binary(nodes, OP_ADD, rank, planner->one);
  return node_select(nodes, term->null,
                     ordering->nulls_first ? planner->zero : node_argument(nodes, *highest), rank);
}

/* Where a million groups have the same count, their keys say which are wanted: the second term if
 * that is one, or with none the order that they come in, which SQLite's sort keeps. Only the ranks
 * of integers tell all values apart. */
static struct node *rank_ties(struct block_plan *plan, struct node *rank, int64_t *highest) {
  struct planner *planner = plan->planner;
  struct nodes *nodes = planner->nodes;
  const struct block *block = plan->block;
  int room = 62 - bits_for((uint64_t)*highest);
  if (!plan->leading_key || block->order_count == 0 || room < 2 ||
      !term_is_integer(scalar_term(planner, block->order->expr)))
    return rank;
  struct node *minor = plan->leading_key;
  int64_t minor_high = plan->leading_size;
  if (block->order_count > 1) {
    const struct term *second = scalar_substitute(planner, block->order[1].expr);
    if (!second || second->kind == TERM_TEXT)
      return rank;
    minor = rank_of(planner, &block->order[1], &minor_high);
  }
  int bits = bits_for((uint64_t)minor_high), dropped = bits > room ? bits - room : 0;
  int64_t unit = (int64_t)1 << (bits - dropped);
  *highest = (*highest + 1) * unit - 1;
  return node_binary(nodes, OP_ADD, node_times(nodes, rank, unit),
                     node_binary(nodes, OP_SHIFT_RIGHT, minor, node_argument(nodes, dropped)));
}

/* Gives rows a word by which the host can drop the spare ones. NULL if none is wanted. */
static struct node *rank_rows(struct block_plan *plan, struct top_rows *top) {
  struct planner *planner = plan->planner;
  struct nodes *nodes = planner->nodes;
  *top = (struct top_rows){.wanted = wanted_rows(plan), .highest_rank = plan->leading_size};
  const struct ordering *first =
      plan->block->order_count > 0 ? plan->block->order : plan->block->sequence;
  struct node *rank = plan->leading_key;
  if (top->wanted == 0)
    return NULL;
  if (plan->block->order_count > 0 || !plan->block->grouped)
    rank = rank_ties(plan, rank_of(planner, first, &top->highest_rank), &top->highest_rank);
  struct node *word =
      node_select(nodes, plan->overflow, node_constant(nodes, (int64_t)RANK_ANY), rank);
  top->rank_word = plan->block->whole ? -1 : add_word(plan, word);
  return rank;
}

static void apply_ranks(void *context) {
  struct block_plan *plan = context;
  struct top_rows top;
  rank_rows(plan, &top);
  plan->planner->plan->top = top;
}

static void apply_top(void *context) {
  struct block_plan *plan = context;
  struct planner *planner = plan->planner;
  struct nodes *nodes = planner->nodes;
  struct top_rows top;
  struct node *rank = rank_rows(plan, &top);
  if (!rank)
    return;
  top.first = node_mutable_argument(nodes, 0, INT64_MAX);
  top.shift = node_mutable_argument(nodes, 0, 63);
  top.threshold = node_mutable_argument(nodes, 0, INT64_MAX);
  top.threshold->bits = (uint64_t)top.highest_rank;

  /* Ranks outside the histogram's span gather in one more cell. */
  struct node *cell = node_binary(nodes, OP_SHIFT_RIGHT,
                                  node_binary(nodes, OP_SUBTRACT, rank, top.first), top.shift);
  struct key_parts parts = {0};
  key_parts_add(planner, &parts,
                node_binary(nodes, OP_CLAMP, cell, node_constant(nodes, RANK_CELLS)),
                RANK_CELLS + 1);
  struct node *within = node_not(nodes, node_binary(nodes, OP_LESS, top.threshold, rank));
  struct pipeline counting = plan->last;
  counting.steps = steps_copy(planner, &counting.steps);
  counting.word_count = 0;
  steps_add_filter(planner, &counting.steps, within);
  struct group_pass *histogram = group_pass_create(planner, &counting, parts);
  group_table_resize(histogram->pipeline.group_table, RANK_CELLS + 1);
  top.histogram = &histogram->pipeline;

  steps_add_filter(planner, &plan->last.steps, node_or(nodes, within, plan->overflow));
  planner->plan->top = top;
}

/* Estimates err, and beside a long scan one more pass over its groups costs next to nothing. */
static bool may_return_many(const struct block_plan *plan) {
  const struct group_table *cells = plan->last.cells;
  return plan->last.rows_out > FEW_ROWS ||
         (cells && plan->planner->largest_input > LONG_SCAN && cells->hashed);
}

/* Rows that are expected to be few get ranks only if those cost nothing. */
static bool is_worth_ranking(const struct block_plan *plan) {
  const struct block *block = plan->block;
  if (!block->limit || block->order_count == 0 || block->having || block->whole)
    return false;
  const struct expr *expr = block->order->expr;
  const struct term *first = block->grouped ? scalar_substitute(plan->planner, expr) : NULL;
  if (!block->grouped && expr->kind == EXPR_COLUMN && expr->affinity >= AFFINITY_NUMERIC &&
      plan->last.input && plan->planner->largest_input > FEW_ROWS)
    return true;
  return first && first->kind == TERM_NUMBER;
}

/* A hint that does not compile is dropped, and so is one that depends on it. */
void hints_apply(struct block_plan *plan) {
  const struct block *block = plan->block;
  if (block->having && block->whole)
    apply_having(plan);
  /* SQLite may make groups in the order that is asked for, and stop before one that overflows. */
  if (block->limit && block->order_count > 0)
    sequence_note_ambiguous(plan->planner, plan->overflow);
  if (!may_return_many(plan)) {
    if (is_worth_ranking(plan))
      planner_attempt(plan->planner, apply_ranks, plan);
    return;
  }
  if (block->having && !block->whole && planner_attempt(plan->planner, apply_having, plan))
    return;
  bool sorts_all = (!block->grouped || plan->leading_key) && plan->planner->plan->sort_words > 0 &&
                   !plan->planner->plan->spans_in_order;
  if (block->limit && (block->order_count > 0 || sorts_all))
    planner_attempt(plan->planner, apply_top, plan);
}
