/* The plan of a whole block: its joins, its groups, and the pipeline that emits its rows. */
#include "plan/planner.h"

#include "front/derivation.h"
#include "front/row_order.h"
#include "front/user_function.h"
#include "plan/core/input.h"
#include "plan/group/group_by.h"
#include "plan/group/sequence.h"
#include "plan/hints.h"
#include "plan/join/join.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/partwise.h"
#include "plan/scalar/scalar.h"
#include "plan/scalar/text.h"
#include "plan/subquery.h"

static const double GATHERED_TEXT = 300e-9; /* seconds to bring one into a sheet by its row */

enum {
  PARTS_A_FETCHED_ROW = 4,
  MOST_FETCHED_TEXTS = 2048
};

static struct output output_term(struct block_plan *plan, const struct term *term) {
  struct planner *planner = plan->planner;
  struct nodes *nodes = planner->nodes;
  struct output output = {.type_word = -1, .type = term->real ? SQLITE_FLOAT : SQLITE_INTEGER};
  if (term->span.at)
    term = domain_code(planner, term);
  if (plan->block->whole && !plan->block->limit)
    term = text_or_codes(planner, term, plan->last.rows_out * GATHERED_TEXT);
  if (term->kind == TERM_TEXT) {
    output.source = term->input->source;
    output.column = term->column;
    output.word = add_word(plan, input_position(planner, term->input));
    return output;
  }
  if (term->code && !term->overflow) {
    output.layout = term->layout;
    output.word = add_word(plan, term->code);
    return output;
  }
  struct node *bits = term->integer;
  if (term->real) {
    struct node *real = node_call(nodes, "as_long", INT64_MIN, INT64_MAX, OPERANDS(term->real));
    bits = bits ? node_select(nodes, term->is_real, real, bits) : real;
  }
  output.word = add_word(plan, bits);
  struct node *type = node_select(nodes, term->is_real, node_constant(nodes, SQLITE_FLOAT),
                                  node_constant(nodes, SQLITE_INTEGER));
  type = node_select(nodes, term->null, node_constant(nodes, SQLITE_NULL), type);
  if (term->overflow) {
    type = node_select(nodes, term->overflow, node_constant(nodes, TYPE_OVERFLOW), type);
    plan->overflow = node_or(nodes, plan->overflow, term->overflow);
  }
  if (!node_is(type, output.type))
    output.type_word = add_word(plan, type);
  return output;
}

static struct output output_histogram(struct block_plan *plan, struct group_by *group_by,
                                      const struct expr *call) {
  struct binning *binning = ARENA_NEW(plan->planner->arena, struct binning);
  struct node **counts = aggregate_histogram(group_by, call, binning);
  struct output output = {.word = plan->last.word_count, .binning = binning};
  for (int i = 0; i < binning_slot_count(binning); i++)
    add_word(plan, counts[i]);
  return output;
}

static struct output output_state(struct block_plan *plan, struct group_by *group_by,
                                  const struct expr *call) {
  const struct user_function *function = user_state_called(plan->planner->request.connection, call);
  struct node **words = function->plan_state(group_by, function, call);
  struct output output = {.word = plan->last.word_count, .blob_words = function->state_words};
  for (int i = 0; i < output.blob_words; i++)
    add_word(plan, words[i]);
  return output;
}

static const struct term *output_aggregate(struct group_by *group_by, const struct expr *call) {
  const struct term *known = partwise_extreme(group_by->planner, call);
  return known ? known : aggregate_term(group_by, call);
}

static bool is_bare(const struct planner *planner, const struct expr *output) {
  return output->kind == EXPR_COLUMN && !scalar_substitute(planner, output);
}

/* Bare columns come from the first row of their group, or from the first that holds the result of
 * this min() or max(). Where that is NULL, they come from the last. */
static const struct expr *find_extreme(struct block_plan *plan) {
  const struct expr *extreme = NULL;
  for (int i = 0; i < plan->block->output_count; i++) {
    const struct expr *output = plan->block->outputs[i];
    if (expr_is_extreme(output)) {
      if (extreme && !expr_equal(extreme, output))
        DECLINE(plan->planner, "a bare column stands beside more than one min() or max()");
      extreme = output;
    }
  }
  return extreme;
}

/* Over no rows, SQLite computes a subquery's column from NULLs if it has merged that subquery into
 * the query, which it does with some that Sieve fetches as a table. */
static void check_bare_without_rows(struct block_plan *plan) {
  const struct block *block = plan->block;
  for (int i = 0; i < block->output_count && block->key_count == 0; i++) {
    const struct relation *relation = block->outputs[i]->relation;
    if (is_bare(plan->planner, block->outputs[i]) && !relation->table && !relation->access)
      DECLINE(plan->planner, "a bare column comes from a subquery, and there is no GROUP BY");
  }
}

/* One accumulator keeps the rows of all the inputs in `inputs`, so that they belong together. */
static void output_bare_columns(struct block_plan *plan, struct group_by *group_by,
                                uint64_t inputs) {
  struct planner *planner = plan->planner;
  struct nodes *nodes = planner->nodes;
  check_bare_without_rows(plan);
  const struct expr *extreme = find_extreme(plan);
  struct node *condition = extreme ? aggregate_is_extreme(group_by, extreme) : planner->one;
  struct node *takes_last =
      extreme && !extreme->filter ? scalar_substitute(planner, extreme)->null : planner->zero;
  if (extreme)
    group_by = group_by_later(group_by);
  bool checks = sequence_first_may_differ(planner, &group_by->rows) ||
                (extreme && extreme->filter && sequence_must_agree(planner));
  struct input *root = checks ? NULL : group_by->rows.input;
  int shifts[INPUT_LIMIT];
  int bits = 0;
  struct node *packed = planner->zero;
  /* The scanned input comes last and so leads, if there is room for it. */
  for (int i = 0; i <= planner->scope_count; i++) {
    struct input *input = i < planner->scope_count ? planner->scope[i] : root;
    if (!input)
      break;
    int width = bits_for((uint64_t)input->source->rows);
    bool needed = inputs & input->bit;
    if (i < planner->scope_count ? input == root || !needed : !needed && bits + width > 62)
      continue;
    if (bits + width > 62)
      DECLINE(planner, "bare columns come from too many large tables");
    shifts[__builtin_ctzll(input->bit)] = bits;
    packed = node_binary(nodes, OP_ADD, packed,
                         node_times(nodes, input_position(planner, input), (int64_t)1 << bits));
    bits += width;
  }
  struct node *top = node_argument(nodes, (int64_t)1 << bits);
  struct node *first =
      node_binary(nodes, OP_SUBTRACT, top,
                  group_by_max(group_by, node_when(nodes, condition,
                                                   node_binary(nodes, OP_SUBTRACT, top, packed))));
  if (checks || !node_is(takes_last, 0)) {
    struct node *last = group_by_max(group_by, node_when(nodes, condition, packed));
    if (checks)
      sequence_note_ambiguous(planner, node_binary(nodes, OP_LESS, first, last));
    first = node_select(nodes, takes_last, last, first);
  }
  for (int i = 0; i < plan->block->output_count; i++) {
    const struct expr *column = plan->block->outputs[i];
    if (!is_bare(planner, column))
      continue;
    struct input *input = input_of(planner, column->relation);
    struct node *shift = node_argument(nodes, shifts[__builtin_ctzll(input->bit)]);
    struct node *mask =
        node_argument(nodes, ((int64_t)1 << bits_for((uint64_t)input->source->rows)) - 1);
    struct node *position =
        node_binary(nodes, OP_BIT_AND, node_binary(nodes, OP_SHIFT_RIGHT, first, shift), mask);
    planner->plan->outputs[i] = (struct output){.word = add_word(plan, position),
                                                .source = input->source,
                                                .column = input_source_column(input, column)};
  }
}

static void sort_groups(struct block_plan *plan, struct group_by *group_by) {
  struct planner *planner = plan->planner;
  const struct block *block = plan->block;
  if (planner->request.unsorted)
    return;
  struct node *first = block->sequence_count > 0
                           ? sequence_of_first_row(group_by, block->sequence, block->sequence_count)
                           : NULL;
  if (first)
    add_word(plan, first);
  else if (block->sequence_count > 0 && sequence_must_agree(planner))
    DECLINE(planner,
            "DISTINCT has no ORDER BY, and the order of SQLite's rows is too wide to keep");
  else
    group_pass_sort_words(planner, &plan->last);
  planner->plan->sort_words = plan->last.word_count;
  if (!first && group_by->parts.count > 0) {
    plan->leading_key = group_by->read_parts[0];
    plan->leading_size = group_by->parts.sizes[0];
  }
}

/* Only SQLite can tell whether a statement would get to see a sum that does not fit. */
static void output_results(struct block_plan *plan) {
  struct planner *planner = plan->planner;
  for (int i = 0; i < planner->substitution_count; i++)
    if (planner->substitutions[i].term->overflow)
      plan->overflow =
          node_or(planner->nodes, plan->overflow, planner->substitutions[i].term->overflow);
  sequence_note_ambiguous(planner, plan->overflow);
  for (int i = 0; i < plan->block->result_count; i++)
    planner->plan->outputs[i] = output_term(plan, scalar_term(planner, plan->block->results[i]));
}

static void plan_groups(struct block_plan *plan, const struct pipeline *rows) {
  struct planner *planner = plan->planner;
  const struct block *block = plan->block;
  struct key_parts parts = {0};
  struct group_key **keys = group_keys_create(planner, block, &parts);
  struct group_by *group_by = group_by_create(planner, rows, parts);
  group_by->is_result = true;
  plan->last = group_by_scan(group_by);
  sort_groups(plan, group_by);

  /* Not in force before all are made: a key inside an aggregate is still the row's. */
  struct substitution *known = NULL;
  int count = 0;
  for (int i = 0; i < block->key_count; i++)
    ARENA_PUSH(planner->arena, known, count,
               ((struct substitution){block->keys[i], group_key_read(group_by, keys[i])}));
  for (int i = 0; i < block->output_count; i++)
    if (aggregate_is_histogram(block->outputs[i]))
      planner->plan->outputs[i] = output_histogram(plan, group_by, block->outputs[i]);
    else if (user_state_called(planner->request.connection, block->outputs[i]))
      planner->plan->outputs[i] = output_state(plan, group_by, block->outputs[i]);
    else if (block->outputs[i]->kind == EXPR_AGGREGATE)
      ARENA_PUSH(planner->arena, known, count,
                 ((struct substitution){block->outputs[i],
                                        output_aggregate(group_by, block->outputs[i])}));
  planner->substitutions = known;
  planner->substitution_count = count;

  uint64_t bare_inputs = 0;
  if (block->results)
    output_results(plan);
  for (int i = 0; i < block->output_count && !block->results; i++) {
    if (is_bare(planner, block->outputs[i]))
      bare_inputs |= expr_inputs(planner, block->outputs[i]);
    else if (!planner->plan->outputs[i].binning && !planner->plan->outputs[i].blob_words)
      planner->plan->outputs[i] = output_term(plan, scalar_term(planner, block->outputs[i]));
  }
  if (bare_inputs)
    output_bare_columns(plan, group_by, bare_inputs);
  group_by_finish(group_by);
  planner->scope_count = 0;
}

/* A few rows are quicker to fetch than a whole column is to load, let alone its dictionary. */
static struct output output_listed(struct block_plan *plan, const struct expr *expr,
                                   double wanted) {
  struct planner *planner = plan->planner;
  struct input *input = plan->last.input;
  if (expr->kind == EXPR_COLUMN && !expr->plan && !plan->block->whole && input &&
      expr->relation == input->relation && input->relation->table) {
    int column = input_source_column(input, expr);
    double parts = input->source->part_count;
    if (column >= 0 && !input_reads(input, column) &&
        (wanted * PARTS_A_FETCHED_ROW <= parts ||
         (wanted <= MOST_FETCHED_TEXTS &&
          layout_seconds_to_open(input->source, column, false) > 0)))
      return (struct output){.word = add_word(plan, input_position(planner, input)),
                             .source = input->source,
                             .column = column};
  }
  return output_term(plan, scalar_term(planner, expr));
}

static void check_expr(void *context, const struct expr *expr) {
  struct error *error = context;
  if (expr->kind == EXPR_AGGREGATE && !aggregate_exists(expr) && error->code == SQLITE_OK)
    error_set(error, SIEVE_DECLINED, "the aggregate %s() has no kernel", expr->text);
}

int plan_consider(const struct block *block, struct error *error) {
  error->code = SQLITE_OK;
  for (int i = 0; i < block->output_count; i++)
    check_expr(error, block->outputs[i]);
  return error->code;
}

/* A copy of the block, with the terms that its rows or its groups' first rows are sorted by. */
static const struct block *with_sequence(struct block_plan *plan) {
  struct planner *planner = plan->planner;
  struct block *block = ARENA_NEW(planner->arena, struct block);
  *block = *plan->block;
  if (!planner->request.in_order || planner->request.unsorted || !follows_row_order(block))
    return block;
  const struct row_order *order = sequence_order(planner);
  if (order->kind == ORDER_UNKNOWN)
    DECLINE(planner, "only SQLite knows the order in which it finds these rows");
  if (block->grouped && order->kind != ORDER_NATURAL)
    return block;
  int leading = block->sorted ? block->order_count : 0;
  block->sequence_count = leading + order->count;
  struct ordering *terms = arena_array(planner->arena, block->sequence_count, sizeof *terms);
  for (int i = 0; i < block->sequence_count; i++)
    terms[i] = i < leading ? block->order[i] : order->terms[i - leading];
  block->sequence = terms;
  return block;
}

/* Whether it would give the same if some of its rows were there twice. */
static bool ignores_repeats(const struct block *block) {
  for (int i = 0; i < block->output_count; i++) {
    const struct expr *output = block->outputs[i];
    bool ignores = output->kind == EXPR_AGGREGATE && (output->distinct || expr_is_extreme(output));
    for (int key = 0; key < block->key_count; key++)
      ignores |= block->keys[key] == output;
    if (!ignores)
      return false;
  }
  return block->grouped;
}

static struct pipeline scan_joins(struct planner *planner, const struct block *block) {
  struct join_request request = join_request_of(planner, block);
  request.ignores_repeats = ignores_repeats(block);
  return join_scan(planner, request);
}

struct plan *plan_block(const struct plan_request *request) {
  struct arena *arena = request->arena;
  const struct block *block = request->block;
  struct planner *planner = ARENA_NEW(arena, struct planner);
  planner->request = *request;
  planner->arena = arena;
  planner->subquery_term = subquery_term;
  planner->nodes = ARENA_NEW(arena, struct nodes);
  planner->nodes->arena = arena;
  planner->zero = node_constant(planner->nodes, 0);
  planner->one = node_constant(planner->nodes, 1);
  planner->ambiguous = planner->zero;
  struct plan *result = planner->plan = ARENA_NEW(arena, struct plan);
  result->planner = planner;
  result->output_count = block_result_count(block);
  result->outputs = arena_array(arena, (size_t)result->output_count, sizeof *result->outputs);

  struct block_plan plan = {.planner = planner, .block = block, .overflow = planner->zero};
  block = plan.block = with_sequence(&plan);
  plan.last = scan_joins(planner, block);
  if (block->grouped) {
    struct pipeline rows = plan.last;
    plan_groups(&plan, &rows);
  } else {
    sequence_sort_rows(planner, &plan.last, block->sequence, block->sequence_count);
    double wanted = hints_wanted_rows(&plan);
    for (int i = 0; i < block->output_count; i++)
      result->outputs[i] = output_listed(&plan, block->outputs[i], wanted);
  }
  hints_apply(&plan);
  result->ambiguous_word =
      node_is(planner->ambiguous, 0) ? -1 : add_word(&plan, planner->ambiguous);
  plan.last.sink = SINK_ROWS;
  plan.last.description = "rows";
  planner_add_pipeline(planner, &plan.last);
  result->node_count = planner->nodes->count;
  return result;
}
