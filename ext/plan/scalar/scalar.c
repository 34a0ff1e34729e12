#include "plan/scalar/scalar.h"

#include "plan/core/input.h"
#include "plan/scalar/compare.h"
#include "plan/scalar/evaluate.h"

const struct term *scalar_substitute(const struct planner *planner, const struct expr *expr) {
  for (int i = 0; i < planner->substitution_count; i++)
    if (planner->substitutions[i].expr == expr)
      return planner->substitutions[i].term;
  return NULL;
}

struct node *scalar_truth(struct planner *planner, const struct term *term) {
  struct nodes *nodes = planner->nodes;
  term = arithmetic_number(planner, term);
  if (term->truth)
    return term->truth;
  if (term->constant && term->constant->type == SQLITE_INTEGER)
    return node_constant(nodes, term->constant->integer != 0);
  if (term->code && term_is_integer(term) && term->low >= 0 && term->high <= 1) {
    struct operand one = {.term = term_constant(planner, value_integer(1))};
    return scalar_truth(planner, compare(planner, EXPR_EQUAL, (struct operand){.term = term}, one));
  }
  struct node *zero = node_is_zero(nodes, term->real ? term_double(planner, term) : term->integer);
  return node_and(nodes, node_not(nodes, zero), node_not(nodes, term->null));
}

static struct node *scalar_falsity(struct planner *planner, const struct term *term) {
  struct nodes *nodes = planner->nodes;
  if (term->falsity)
    return term->falsity;
  return node_and(nodes, node_not(nodes, scalar_truth(planner, term)), node_not(nodes, term->null));
}

static const struct term *argument(struct planner *planner, const struct expr *expr, int index) {
  return scalar_term(planner, expr->arguments[index]);
}

static const struct term *connect(struct planner *planner, enum expr_kind kind,
                                  const struct term *a, const struct term *b) {
  struct nodes *nodes = planner->nodes;
  a = arithmetic_number(planner, a);
  b = arithmetic_number(planner, b);
  struct node *truth = (kind == EXPR_AND ? node_and : node_or)(nodes, scalar_truth(planner, a),
                                                               scalar_truth(planner, b));
  if (node_is(a->null, 0) && node_is(b->null, 0))
    return term_condition(planner, truth, node_not(nodes, truth));
  struct node *falsity = (kind == EXPR_AND ? node_or : node_and)(nodes, scalar_falsity(planner, a),
                                                                 scalar_falsity(planner, b));
  return term_condition(planner, truth, falsity);
}

static const struct term *negation(struct planner *planner, const struct term *term) {
  term = arithmetic_number(planner, term);
  return term_condition(planner, scalar_falsity(planner, term), scalar_truth(planner, term));
}

static const struct term *between(struct planner *planner, const struct expr *expr) {
  struct operand x = operand_of(planner, expr->arguments[0]);
  const struct term *above =
      compare(planner, EXPR_GREATER_EQUAL, x, operand_of(planner, expr->arguments[1]));
  const struct term *below =
      compare(planner, EXPR_LESS_EQUAL, x, operand_of(planner, expr->arguments[2]));
  return connect(planner, EXPR_AND, above, below);
}

static const struct term *in_list(struct planner *planner, const struct expr *expr) {
  struct operand x = operand_of(planner, expr->arguments[0]);
  int count = expr->argument_count - 1;
  struct expr *const *items = expr->arguments + 1;
  struct value *constants = arena_array(planner->arena, (size_t)count, sizeof *constants);
  int constant_count = 0;
  for (int i = 0; i < count; i++) {
    if (items[i]->explicit_collation)
      DECLINE(planner, "an IN list has a COLLATE");
    if (expr_is_constant(items[i]))
      constants[constant_count++] = evaluate_constant(planner, items[i]);
  }
  const struct term *found = compare_in(planner, x, (struct operand){0}, constants, constant_count);
  for (int i = 0; i < count && constant_count < count; i++) {
    if (expr_is_constant(items[i]))
      continue;
    struct operand item = {.term = scalar_term(planner, items[i])};
    found = connect(planner, EXPR_OR, found, compare(planner, EXPR_EQUAL, x, item));
  }
  return found;
}

static const struct term *case_term(struct planner *planner, const struct expr *expr) {
  int count = expr->argument_count / 2 + 1;
  struct node **conditions =
      (struct node **)arena_array(planner->arena, (size_t)count, sizeof(void *));
  const struct term **values =
      (const struct term **)arena_array(planner->arena, (size_t)count, sizeof(void *));
  for (int i = 0; i + 1 < count; i++) {
    conditions[i] = scalar_truth(planner, argument(planner, expr, 2 * i));
    values[i] = argument(planner, expr, 2 * i + 1);
  }
  values[count - 1] = argument(planner, expr, expr->argument_count - 1);
  return choice_first(planner, conditions, values, count);
}

static const struct term *cast(struct planner *planner, const struct expr *expr) {
  const struct term *term = argument(planner, expr, 0);
  if (expr->affinity == AFFINITY_INTEGER)
    return arithmetic_integer(planner, term);
  if (expr->affinity == AFFINITY_REAL)
    return term->kind == TERM_TEXT ? NULL : arithmetic_real(planner, term);
  bool unchanged = expr->affinity == AFFINITY_NUMERIC
                       ? term->kind == TERM_NUMBER
                       : expr->affinity == AFFINITY_TEXT && term->kind == TERM_TEXT;
  return unchanged ? term : NULL;
}

static const struct term *column(struct planner *planner, const struct expr *expr) {
  struct input *input = input_of(planner, expr->relation);
  return input_column(planner, input, input_source_column(input, expr), FORM_NATURAL);
}

static const struct term *with_constant(struct planner *planner, enum expr_kind kind,
                                        int64_t constant, const struct term *term) {
  return arithmetic_binary(planner, kind, term_constant(planner, value_integer(constant)), term);
}

/* Arithmetic would otherwise list every second that strftime('%s') writes, to read it back. */
static const struct term *number_operand(struct planner *planner, struct expr *expr) {
  static struct expr one = {.kind = EXPR_LITERAL, .text = "1"};
  if (expr->kind != EXPR_FUNCTION || strcmp(expr->text, "strftime") != 0 ||
      expr->argument_count < 2 || expr->arguments[0]->kind != EXPR_LITERAL ||
      strcmp(expr->arguments[0]->text, "'%s'") != 0 || scalar_substitute(planner, expr))
    return scalar_term(planner, expr);
  struct expr product = {EXPR_MULTIPLY, (struct expr *[]){expr, &one}, .argument_count = 2};
  const struct term *number = tabulate_natively(planner, &product, false);
  return number ? number : scalar_term(planner, expr);
}

/* The term that kernels compute themselves, or NULL if they have no such operation. */
static const struct term *computed(struct planner *planner, const struct expr *expr) {
  switch (expr->kind) {
  case EXPR_PLUS:
  case EXPR_COLLATE:
    return argument(planner, expr, 0);
  case EXPR_NEGATE:
    return with_constant(planner, EXPR_SUBTRACT, 0, argument(planner, expr, 0));
  case EXPR_BIT_NOT:
    return with_constant(planner, EXPR_SUBTRACT, -1,
                         arithmetic_integer(planner, argument(planner, expr, 0)));
  case EXPR_NOT:
    return negation(planner, argument(planner, expr, 0));
  case EXPR_IS_TRUE:
    return term_test(planner, scalar_truth(planner, argument(planner, expr, 0)), planner->zero);
  case EXPR_IS_FALSE:
    return term_test(planner, scalar_falsity(planner, argument(planner, expr, 0)), planner->zero);
  case EXPR_BETWEEN:
    return between(planner, expr);
  case EXPR_IN_LIST:
    return in_list(planner, expr);
  case EXPR_CASE:
    return case_term(planner, expr);
  case EXPR_CAST:
    return cast(planner, expr);
  case EXPR_FUNCTION:
    return function_term(planner, expr);
  case EXPR_CONCATENATE:
    return NULL;
  default:
    break;
  }
  bool is_connective = expr->kind == EXPR_AND || expr->kind == EXPR_OR;
  if (expr->kind < EXPR_EQUAL && !is_connective) {
    const struct term *left = number_operand(planner, expr->arguments[0]);
    return arithmetic_binary(planner, expr->kind, left,
                             number_operand(planner, expr->arguments[1]));
  }
  struct operand a = operand_of(planner, expr->arguments[0]);
  struct operand b = operand_of(planner, expr->arguments[1]);
  return is_connective ? connect(planner, expr->kind, a.term, b.term)
                       : compare(planner, expr->kind, a, b);
}

struct attempt {
  struct planner *planner;
  const struct expr *expr;
  const struct term *term;
};

static void try_computed(void *context) {
  struct attempt *attempt = context;
  attempt->term = computed(attempt->planner, attempt->expr);
}

static bool calls_function(const struct expr *expr) {
  bool calls =
      expr->kind == EXPR_FUNCTION || expr->kind == EXPR_CONCATENATE || expr->kind == EXPR_CAST;
  for (int i = 0; i < expr->argument_count && !calls; i++)
    calls = calls_function(expr->arguments[i]);
  return calls;
}

/* Kernels compute what they can, and look up the rest. But a choice among functions of one large
 * dictionary is better as one table than as several, whose dictionaries must then be merged. */
static const struct term *operation(struct planner *planner, const struct expr *expr) {
  struct attempt attempt = {planner, expr, tabulate_partwise(planner, expr)};
  if (attempt.term)
    return attempt.term;
  bool may_choose =
      expr->kind == EXPR_CASE || expr->kind == EXPR_CAST || expr->kind == EXPR_FUNCTION;
  if (may_choose && calls_function(expr) && (attempt.term = tabulate_natively(planner, expr, true)))
    return attempt.term;
  const char *reason = planner_attempt(planner, try_computed, &attempt);
  if (!attempt.term)
    return tabulate(planner, expr, reason);
  if (!attempt.term->span.at || attempt.term->origin)
    return attempt.term;
  struct term text = *attempt.term;
  text.origin = expr;
  return term_keep(planner, text);
}

const struct term *scalar_term(struct planner *planner, const struct expr *expr) {
  const struct term *known = scalar_substitute(planner, expr);
  if (known)
    return known;
  if (expr->plan)
    return expr->plan(planner, expr);
  if (expr->kind == EXPR_COLUMN)
    return column(planner, expr);
  if (expr->kind == EXPR_AGGREGATE)
    DECLINE(planner, "%s() belongs to an enclosing block", expr->text);
  if (expr->subquery)
    return planner->subquery_term(planner, expr);
  if (expr_is_constant(expr))
    return term_constant(planner, evaluate_constant(planner, expr));
  return operation(planner, expr);
}
