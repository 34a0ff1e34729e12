/* Lookup tables, for expressions that kernels do not compute. One over a single list of many values
 * is a derived column, and is kept, as is one over several such columns of a table. SQLite fills
 * any other for each query. */
#include "column/sample.h"
#include "plan/core/input.h"
#include "plan/scalar/derive.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/partwise.h"
#include "plan/scalar/scalar.h"

enum {
  MOST_AXES = RECIPE_MOST_VALUES,
  FEW_VALUES = 256,        /* SQLite is as quick as keeping their results */
  ROWS_A_COMBINATION = 10, /* are derived in the time that SQLite takes for one */
  MANY_VALUES = 4096,      /* in a dictionary */
  WIDE_RANGE = 1 << 16     /* of numbers, which are then taken to be nearly unique */
};

/* An expression inside the one to tabulate, whose values are listed. */
struct leaf {
  const struct expr *expr;
  const struct term *term; /* a TERM_CODE */
  bool coarse;             /* good for this place in the expression only */
  int axis;
};

struct table {
  struct planner *planner;
  const char *operation; /* for messages */
  struct leaf *leaves;
  int leaf_count;
  struct axis axes[MOST_AXES];
  int axis_count;
  int64_t size;
  struct node *index;
  struct substitution latest; /* so that no leaf is planned twice */
};

static const struct term *term_of(struct table *table, const struct expr *expr) {
  if (table->latest.expr != expr)
    table->latest = (struct substitution){expr, scalar_term(table->planner, expr)};
  return table->latest.term;
}

static _Noreturn void decline_for_size(const struct table *table) {
  DECLINE(table->planner,
          "%s has no kernel, and its arguments take too many different values to list",
          table->operation);
}

static struct column_type type_of(const struct expr *expr) {
  return (struct column_type){.affinity = expr->affinity, .collation = expr->collation};
}

static void add_axis(struct table *table, const struct leaf *leaf) {
  struct planner *planner = table->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *term = leaf->term;
  /* Leaving out NULL where it cannot occur keeps a product of several columns small. */
  int64_t first = node_is(term->null, 0) && term->layout->high > 0 ? 1 : 0;
  int64_t count = (int64_t)term->layout->high + 1 - first;
  if (table->axis_count == MOST_AXES ||
      (table->axis_count > 0 && count > domain_limit(planner) / table->size))
    decline_for_size(table);
  table->axes[table->axis_count++] =
      (struct axis){term->layout->values + first, count, type_of(leaf->expr)};
  table->size *= count;
  struct node *place = term->code;
  if (first)
    place = node_binary(nodes, OP_CLAMP, node_binary(nodes, OP_SUBTRACT, place, planner->one),
                        node_argument(nodes, count - 1));
  table->index = node_binary(nodes, OP_ADD, node_times(nodes, table->index, count), place);
}

/* Whether a sample shows that a column's dictionary would be made in vain. */
static bool is_vast(struct planner *planner, const struct term *term) {
  double most = 2 * (double)domain_limit(planner);
  if (term->kind == TERM_CODE || !term->input || most > SAMPLE_MOST_DISTINCT ||
      (double)term->input->source->rows < most ||
      (term->code && (double)layout_code_count(term->layout) < most))
    return false;
  struct sample *sample = ARENA_NEW(planner->arena, struct sample);
  arena_check(planner->arena,
              sample_column(term->input->source, term->column, sample, planner->arena->error));
  double rows = 0;
  for (int i = 0; i < sample->count; i++)
    rows += sample->values[i].type == SQLITE_NULL
                ? 0
                : (double)term->input->source->rows / sample->count;
  return rows / sample->rows_per_value > most;
}

static void add_leaf(struct table *table, const struct expr *expr, const struct term *coarse) {
  struct planner *planner = table->planner;
  struct leaf leaf = {expr, coarse, coarse != NULL, table->axis_count};
  for (int i = 0; i < table->leaf_count && !leaf.term; i++) {
    if (!table->leaves[i].coarse && expr_equal(table->leaves[i].expr, expr)) {
      leaf.term = table->leaves[i].term;
      leaf.axis = table->leaves[i].axis;
    }
  }
  if (!leaf.term && is_vast(planner, term_of(table, expr)))
    decline_for_size(table);
  if (!leaf.term)
    leaf.term = domain_code(planner, term_of(table, expr));
  if (leaf.axis == table->axis_count)
    add_axis(table, &leaf);
  ARENA_PUSH(planner->arena, table->leaves, table->leaf_count, leaf);
}

/* A parameter or an alias's expression is one node that may stand in several places. */
static bool is_leaf_already(const struct table *table, const struct expr *expr) {
  for (int i = 0; i < table->leaf_count; i++)
    if (table->leaves[i].expr == expr)
      return true;
  return false;
}

/* An argument with too many values may have a part with few, as t / 60 in t / 60 * 60. */
static bool is_leaf(struct table *table, const struct expr *expr, bool by_arguments) {
  struct planner *planner = table->planner;
  return expr->kind == EXPR_COLUMN || expr->kind == EXPR_AGGREGATE || expr->subquery ||
         expr->plan || scalar_substitute(planner, expr) ||
         (by_arguments && domain_is_listable(planner, term_of(table, expr)));
}

/* An application's function is slow and its results are not kept, so it should see the fewest
 * values. Those of its only argument that varies are no more than those of the column inside. */
static bool is_narrowed(struct planner *planner, const struct expr *call,
                        const struct expr *argument) {
  for (int i = 0; i < call->argument_count; i++)
    if (call->arguments[i] != argument && !expr_is_constant(call->arguments[i]))
      return false;
  return call->kind == EXPR_FUNCTION && !call->built_in &&
         tabulate_natively(planner, argument, false);
}

static void find_leaves(struct table *table, const struct expr *expr, bool by_arguments) {
  struct planner *planner = table->planner;
  if (expr->kind == EXPR_FUNCTION && !expr->deterministic)
    DECLINE(planner, "%s() is not deterministic", expr->text);
  /* A table would drop the mark by which these tell JSON from other text. */
  if (expr->kind == EXPR_FUNCTION && sqlite3_strlike("json%", expr->text, 0) == 0 &&
      !native_of(expr))
    by_arguments = false;
  int coarse_index = -1;
  const struct term *coarse = coarsen_argument(planner, expr, &coarse_index);
  for (int i = 0; i < expr->argument_count; i++) {
    const struct expr *argument = expr->arguments[i];
    if (expr_is_constant(argument) && !scalar_substitute(planner, argument))
      continue;
    if (coarse && i == coarse_index && !is_leaf_already(table, argument))
      add_leaf(table, argument, coarse);
    else if (is_leaf(table, argument, by_arguments) || is_narrowed(planner, expr, argument))
      add_leaf(table, argument, NULL);
    else
      find_leaves(table, argument, by_arguments);
  }
}

static bool print_leaf(void *context, sqlite3_str *sql, const struct expr *expr) {
  const struct table *table = context;
  /* Of two leaves for one node, the later is exact. */
  for (int i = table->leaf_count - 1; i >= 0; i--) {
    if (table->leaves[i].expr != expr)
      continue;
    int axis = table->leaves[i].axis;
    if (expr->explicit_collation)
      sqlite3_str_appendf(
          sql, expr->affinity == AFFINITY_NONE ? "(+c%d COLLATE \"%w\")" : "(c%d COLLATE \"%w\")",
          axis, expr->collation);
    else if (expr->affinity != AFFINITY_NONE)
      sqlite3_str_appendf(sql, "c%d", axis);
    else /* A sign drops a column's affinity, and a function its collation too. */
      sqlite3_str_appendf(sql, expr->collation ? "(+c%d)" : "ifnull(c%d, NULL)", axis);
    return true;
  }
  return false;
}

static const char *sql_of(struct table *table, const struct expr *expr) {
  sqlite3_str *sql = arena_builder(table->planner->arena);
  expr_print(sql, expr, print_leaf, table);
  return arena_text(table->planner->arena, sql);
}

/* Its values are the table's axes. */
static struct recipe recipe_of(struct table *table, const struct expr *expr) {
  struct planner *planner = table->planner;
  struct formula_leaf *leaves = arena_array(planner->arena, table->leaf_count, sizeof *leaves);
  struct recipe recipe = {.sql = sql_of(table, expr)};
  for (int i = table->leaf_count - 1; i >= 0; i--) {
    leaves[i] = (struct formula_leaf){table->leaves[i].expr, table->leaves[i].axis};
    recipe.types[leaves[i].value] = type_of(leaves[i].expr);
  }
  recipe.formula = formula_of(planner, expr, leaves, table->leaf_count);
  return recipe;
}

struct attempt {
  struct planner *planner;
  const struct expr *expr;
  bool by_arguments, coded_only;
  const struct term *term;
};

static void try_listing(void *context) {
  struct attempt *attempt = context;
  struct planner *planner = attempt->planner;
  const struct expr *expr = attempt->expr;
  struct table table = {.planner = planner, .size = 1, .index = planner->zero};
  table.operation = expr->kind == EXPR_FUNCTION ? arena_printf(planner->arena, "%s()", expr->text)
                    : expr->kind == EXPR_CONCATENATE ? "||"
                                                     : "an operator";
  find_leaves(&table, expr, attempt->by_arguments);
  bool fits = table.size <= domain_limit(planner);
  if (table.axis_count == 1 && table.size > FEW_VALUES) {
    struct recipe recipe = recipe_of(&table, expr);
    if (recipe.formula->is_native || (recipe.formula->is_lasting && fits)) {
      attempt->term = derive(planner, recipe, table.leaves->term);
      return;
    }
  }
  if (!fits)
    decline_for_size(&table);
  const struct value *values =
      evaluate_over(planner, sql_of(&table, expr), table.axes, table.axis_count);
  attempt->term = domain_lookup(planner, table.index, values, table.size);
}

/* Makes leaves of the columns, and gives each different one an axis's number. False if there are
 * more than `most` or they are of several relations, or if it reads anything else of a row. */
static bool find_columns(struct table *table, const struct expr *expr, int most) {
  if (!is_leaf(table, expr, false)) {
    for (int i = 0; i < expr->argument_count; i++)
      if (!find_columns(table, expr->arguments[i], most))
        return false;
    return true;
  }
  if (expr->kind != EXPR_COLUMN || expr->plan ||
      (table->leaf_count > 0 && table->leaves->expr->relation != expr->relation))
    return false;
  struct leaf leaf = {.expr = expr, .axis = table->axis_count};
  for (int i = 0; i < table->leaf_count; i++)
    leaf.axis = expr_equal(table->leaves[i].expr, expr) ? table->leaves[i].axis : leaf.axis;
  table->axis_count += leaf.axis == table->axis_count;
  ARENA_PUSH(table->planner->arena, table->leaves, table->leaf_count, leaf);
  return table->axis_count <= most;
}

/* A Unix time is better cut to its hour or day by the kernel itself. */
static bool has_many_values(const struct attempt *attempt, const struct term *column) {
  if (!column->input || !column->layout)
    return false;
  if (column->kind == TERM_CODE)
    return column->layout->high > MANY_VALUES;
  int index;
  return !attempt->coded_only && (column->kind == TERM_TEXT ||
                                  (layout_code_count(column->layout) > WIDE_RANGE &&
                                   !coarsen_argument(attempt->planner, attempt->expr, &index)));
}

static void try_natively(void *context) {
  struct attempt *attempt = context;
  struct planner *planner = attempt->planner;
  struct table table = {.planner = planner};
  if (!native_of(attempt->expr) || !find_columns(&table, attempt->expr, 1) || !table.leaves)
    return;
  const struct term *column = scalar_term(planner, table.leaves->expr);
  if (!has_many_values(attempt, column))
    return;
  struct recipe recipe = recipe_of(&table, attempt->expr);
  if (recipe.formula->is_native)
    attempt->term = derive(planner, recipe, column);
}

const struct term *tabulate_natively(struct planner *planner, const struct expr *expr,
                                     bool coded_only) {
  struct attempt attempt = {planner, expr, .coded_only = coded_only};
  planner_attempt(planner, try_natively, &attempt);
  return attempt.term;
}

static void try_partwise(void *context) {
  struct attempt *attempt = context;
  struct planner *planner = attempt->planner;
  struct table table = {.planner = planner};
  if (!find_columns(&table, attempt->expr, 1) || !table.leaves)
    return;
  struct input *input = partwise_input(planner, table.leaves->expr);
  if (!input)
    return;
  struct recipe recipe = recipe_of(&table, attempt->expr);
  if (recipe.formula->is_native)
    attempt->term = derive_stored(planner, recipe, input,
                                  &(int){input_source_column(input, table.leaves->expr)});
}

const struct term *tabulate_partwise(struct planner *planner, const struct expr *expr) {
  struct attempt attempt = {planner, expr, .term = NULL};
  if (native_of(expr))
    planner_attempt(planner, try_partwise, &attempt);
  return attempt.term;
}

/* Kernels may narrow integers to few values, whose combinations are then quicker to list. */
static void try_by_rows(void *context) {
  struct attempt *attempt = context;
  struct planner *planner = attempt->planner;
  struct table table = {.planner = planner};
  if (!native_of(attempt->expr) || !find_columns(&table, attempt->expr, MOST_AXES) ||
      table.axis_count < 2)
    return;
  struct recipe recipe = recipe_of(&table, attempt->expr);
  if (!recipe.formula->is_native)
    return;
  struct input *input = NULL;
  int columns[MOST_AXES];
  bool is_best = attempt->by_arguments; /* listing has been tried */
  double counts[MOST_AXES] = {0}, combinations = 1;
  for (const struct leaf *leaf = table.leaves; leaf < table.leaves + table.leaf_count; leaf++) {
    if (leaf->expr->part != PART_VALUE || scalar_substitute(planner, leaf->expr))
      return;
    const struct term *column = scalar_term(planner, leaf->expr);
    is_best |= !term_is_integer(column) && has_many_values(attempt, column);
    counts[leaf->axis] = column->code ? (double)layout_code_count(column->layout) : 1;
    input = column->input;
    columns[leaf->axis] = input_source_column(input, leaf->expr);
  }
  for (int i = 0; i < table.axis_count; i++)
    combinations *= counts[i];
  is_best |= combinations > MANY_VALUES && combinations < (double)domain_limit(planner) &&
             combinations * ROWS_A_COMBINATION > (double)planner->largest_input;
  if (is_best)
    attempt->term = derive_stored(planner, recipe, input, columns);
}

const struct term *tabulate(struct planner *planner, const struct expr *expr, const char *reason) {
  struct attempt attempt = {planner, expr, .term = tabulate_natively(planner, expr, false)};
  bool may_go_by_rows = !attempt.term && !planner_attempt(planner, try_by_rows, &attempt);
  if (attempt.term || !planner_attempt(planner, try_listing, &attempt))
    return attempt.term;
  attempt.by_arguments = true;
  if (!reason && !(reason = planner_attempt(planner, try_listing, &attempt)))
    return attempt.term;
  if (may_go_by_rows)
    planner_attempt(planner, try_by_rows, &attempt);
  if (!attempt.term)
    DECLINE(planner, "%s", reason);
  return attempt.term;
}
