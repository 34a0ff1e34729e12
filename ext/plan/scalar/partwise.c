#include "plan/scalar/partwise.h"

#include "column/dictionary.h"
#include "column/extreme.h"
#include "front/comparison.h"
#include "plan/core/input.h"
#include "plan/scalar/derive.h"
#include "plan/scalar/scalar.h"

enum {
  MOST_PASSES = 4,
  LEAST_ROWS = 100000 /* that the dictionary lacks */
};

/* A stored column, and how often a block names it. */
struct uses {
  const struct block *block;
  const struct relation *relation;
  int index;
  struct source *source;
  int all;
  int inner;    /* in what a formula computes */
  int presence; /* of those, only to tell whether it is NULL */
  int listed;   /* as a result, for the few rows that a LIMIT leaves */
  int extremes; /* in min() or max() */
};

static bool is_column(const struct uses *uses, const struct expr *expr) {
  return expr->kind == EXPR_COLUMN && expr->relation == uses->relation &&
         expr->index == uses->index;
}

static bool is_plain_count(const struct expr *expr) {
  return expr->kind == EXPR_AGGREGATE && expr->built_in && !expr->distinct &&
         expr->argument_count == 1 && strcmp(expr->text, "count") == 0;
}

static bool tests_presence(const struct expr *expr) {
  const struct expr *other = expr->kind == EXPR_IS ? expr->arguments[1] : NULL;
  return other ? other->kind == EXPR_LITERAL && sqlite3_stricmp(other->text, "NULL") == 0
               : is_plain_count(expr);
}

/* A range is left to the dictionary, whose codes let a scan skip parts. */
static bool takes_formula(const struct expr *expr) {
  if (expr->kind == EXPR_EQUAL || expr->kind == EXPR_NOT_EQUAL || expr->kind == EXPR_IS)
    return expr_is_constant(expr->arguments[0]) || expr_is_constant(expr->arguments[1]);
  return (expr->kind == EXPR_FUNCTION || expr->kind == EXPR_CAST ||
          expr->kind == EXPR_CONCATENATE) &&
         native_of(expr);
}

static void count_use(void *context, const struct expr *expr) {
  struct uses *uses = context;
  uses->all += is_column(uses, expr);
  for (int i = 0; i < expr->argument_count; i++)
    if (is_column(uses, expr->arguments[i])) {
      uses->inner += takes_formula(expr) || is_plain_count(expr);
      uses->presence += tests_presence(expr);
      uses->extremes += expr_is_extreme(expr);
    }
}

static void count_uses(struct uses *uses) {
  const struct block *block = uses->block;
  block_visit(block, count_use, uses);
  if (block->limit && !block->grouped && !block->whole && block->relation_count == 1)
    for (int i = 0; i < block->output_count; i++)
      uses->listed += is_column(uses, block->outputs[i]);
}

static int source_column(const struct uses *uses) {
  return uses->relation->table_columns[uses->index];
}

/* The first part speaks for all. */
static struct chunk_summary first_summary(const struct uses *uses) {
  struct chunk_summary summary;
  struct error ignored; /* opening the column will tell */
  bool is_known = uses->source->rows >= LEAST_ROWS && uses->source->parts[0].rows > 0 &&
                  uses->source->methods->summarize(uses->source, 0, source_column(uses), &summary,
                                                   &ignored) == SQLITE_OK;
  return is_known ? summary : (struct chunk_summary){0};
}

static bool lacks_dictionary(const struct uses *uses) {
  return dictionary_unread_rows(uses->source, source_column(uses)) >= LEAST_ROWS;
}

static bool leads_order(const struct uses *uses) {
  const struct block *block = uses->block;
  return block->limit && block->order_count > 0 && is_column(uses, block->order->expr);
}

static bool is_only_tested(const struct uses *uses) {
  return uses->all == uses->inner + uses->listed + uses->extremes;
}

/* Whether every min() and max() is of all the rows, and nothing else is taken from its row. */
static bool takes_whole_extremes(const struct block *block) {
  bool takes = block->grouped && block->key_count == 0 && block->relation_count == 1 &&
               block->where_count == 0 && !block->approximate;
  for (int i = 0; i < block->output_count && takes; i++) {
    const struct expr *output = block->outputs[i];
    takes = output->kind != EXPR_COLUMN &&
            (!expr_is_extreme(output) ||
             (!output->filter && collation_is_binary(output->arguments[0]->collation)));
  }
  return takes;
}

static bool may_go_without(const struct uses *uses, struct chunk_summary first) {
  return first.types & 1U << SQLITE_TEXT &&
         (!first.repetitive || (first.varied && is_only_tested(uses))) && lacks_dictionary(uses);
}

static bool suits_bounds(const struct uses *uses) {
  return takes_whole_extremes(uses->block) && uses->block->relations[0] == uses->relation &&
         may_go_without(uses, first_summary(uses));
}

static bool suits_rank(const struct uses *uses) {
  if (!leads_order(uses) || uses->listed == 0 || uses->block->sorted ||
      !collation_is_binary(uses->block->order->expr->collation))
    return false;
  struct chunk_summary first = first_summary(uses);
  return time_rank_suits(&first.high) && may_go_without(uses, first);
}

static bool needs_order(const struct uses *uses) {
  return (uses->extremes > 0 && !suits_bounds(uses)) || (leads_order(uses) && !suits_rank(uses));
}

/* Kernels read nearly unique text by its bytes, but that is much to load only for its NULLs. */
static bool suits_formulas(const struct uses *uses) {
  struct chunk_summary first = first_summary(uses);
  bool only_nulls = first.types & 1U << SQLITE_NULL && uses->presence + uses->listed == uses->all;
  return (first.repetitive || only_nulls) && uses->inner <= MOST_PASSES && !needs_order(uses) &&
         derive_passes(uses->source, source_column(uses)) < MOST_PASSES &&
         may_go_without(uses, first);
}

double partwise_seconds_for_dictionary(const struct block *block, const struct relation *relation,
                                       int index, struct source *source) {
  struct uses uses = {block, relation, index, source, .all = 0};
  count_uses(&uses);
  bool is_ranked = needs_order(&uses);
  if (!is_ranked &&
      ((uses.all > 0 && uses.listed + uses.extremes == uses.all) || suits_formulas(&uses)))
    return 0;
  return layout_seconds_to_open(source, source_column(&uses), is_ranked);
}

static struct input *input_that_suits(struct planner *planner, const struct expr *column,
                                      bool (*suits)(const struct uses *uses)) {
  if (column->kind != EXPR_COLUMN || column->plan || column->part != PART_VALUE ||
      column->index < 0 || !column->relation->table || scalar_substitute(planner, column))
    return NULL;
  struct input *input = input_of(planner, column->relation);
  struct uses uses = {planner->request.block, column->relation, column->index, input->source,
                      .all = 0};
  if (source_column(&uses) < 0 || !(first_summary(&uses).types & 1U << SQLITE_TEXT))
    return NULL;
  count_uses(&uses);
  return suits(&uses) ? input : NULL;
}

struct input *partwise_input(struct planner *planner, const struct expr *column) {
  return input_that_suits(planner, column, suits_formulas);
}

static const struct term *derive_natively(struct planner *planner, const struct native *native,
                                          struct input *input, const struct expr *column) {
  struct recipe recipe = {formula_of_native(planner->arena, native), .sql = native->name};
  return derive_stored(planner, recipe, input, &(int){input_source_column(input, column)});
}

const struct term *partwise_rank(struct planner *planner, const struct expr *expr) {
  struct input *input = input_that_suits(planner, expr, suits_rank);
  return input ? derive_natively(planner, &native_time_rank, input, expr) : NULL;
}

const struct term *partwise_extreme(struct planner *planner, const struct expr *call) {
  struct input *input = expr_is_extreme(call) && call->built_in
                            ? input_that_suits(planner, call->arguments[0], suits_bounds)
                            : NULL;
  struct value extreme;
  return input && column_extreme(planner->arena, input->source,
                                 input_source_column(input, call->arguments[0]),
                                 strcmp(call->text, "max") == 0, &extreme)
             ? term_constant(planner, extreme)
             : NULL;
}

const struct term *partwise_counted(struct planner *planner, const struct expr *call) {
  struct input *input = is_plain_count(call) ? partwise_input(planner, call->arguments[0]) : NULL;
  return input ? derive_natively(planner, &native_presence, input, call->arguments[0]) : NULL;
}
