/* Lookup tables that SQLite fills, for expressions that kernels cannot compute. */
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"

enum {
  MOST_AXES = 8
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

static void add_axis(struct table *table, const struct leaf *leaf) {
  struct planner *planner = table->planner;
  struct nodes *nodes = planner->nodes;
  const struct term *term = leaf->term;
  /* Leaving out NULL where it cannot occur keeps a product of several columns small. */
  int64_t first = node_is(term->null, 0) && term->layout->high > 0 ? 1 : 0;
  int64_t count = (int64_t)term->layout->high + 1 - first;
  if (table->axis_count == MOST_AXES || count > domain_limit(planner) / table->size)
    DECLINE(planner, "%s has no kernel, and its arguments take too many different values to list",
            table->operation);
  table->axes[table->axis_count++] =
      (struct axis){term->layout->values + first,
                    count,
                    {.affinity = leaf->expr->affinity, .collation = leaf->expr->collation}};
  table->size *= count;
  struct node *place = term->code;
  if (first)
    place = node_binary(nodes, OP_CLAMP, node_binary(nodes, OP_SUBTRACT, place, planner->one),
                        node_argument(nodes, count - 1));
  table->index = node_binary(nodes, OP_ADD, node_times(nodes, table->index, count), place);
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

static void find_leaves(struct table *table, const struct expr *expr, bool by_arguments) {
  struct planner *planner = table->planner;
  if (expr->kind == EXPR_FUNCTION && !expr->deterministic)
    DECLINE(planner, "%s() is not deterministic", expr->text);
  int coarse_index = -1;
  const struct term *coarse = coarsen_argument(planner, expr, &coarse_index);
  for (int i = 0; i < expr->argument_count; i++) {
    const struct expr *argument = expr->arguments[i];
    if (expr_is_constant(argument) && !scalar_substitute(planner, argument))
      continue;
    if (coarse && i == coarse_index && !is_leaf_already(table, argument))
      add_leaf(table, argument, coarse);
    else if (is_leaf(table, argument, by_arguments))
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

const struct term *tabulate(struct planner *planner, const struct expr *expr, bool by_arguments) {
  struct table table = {.planner = planner, .size = 1, .index = planner->zero};
  table.operation = expr->kind == EXPR_FUNCTION ? arena_printf(planner->arena, "%s()", expr->text)
                    : expr->kind == EXPR_CONCATENATE ? "||"
                                                     : "an operator";
  find_leaves(&table, expr, by_arguments);
  sqlite3_str *sql = arena_builder(planner->arena);
  expr_print(sql, expr, print_leaf, &table);
  const struct value *values =
      evaluate_over(planner, arena_text(planner->arena, sql), table.axes, table.axis_count);
  return domain_lookup(planner, table.index, values, table.size);
}
