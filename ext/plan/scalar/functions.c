/* The built-in functions that kernels compute themselves. Each gives exactly SQLite's result in
 * every version, which is why the transcendental functions, and most uses of round(), are not here.
 */
#include "column/decimal.h"
#include "front/user_function.h"
#include "plan/native/native.h"
#include "plan/scalar/compare.h"
#include "plan/scalar/domain.h"
#include "plan/scalar/evaluate.h"
#include "plan/scalar/scalar.h"
#include "plan/scalar/text.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const struct term *argument(struct planner *planner, const struct expr *call, int index) {
  return scalar_term(planner, call->arguments[index]);
}

static const struct term *either(struct planner *planner, struct node *condition,
                                 const struct term *yes, const struct term *no) {
  return choice_first(planner, &condition, (const struct term *[]){yes, no}, 2);
}

static const struct term *null_term(struct planner *planner) {
  return term_constant(planner, value_null());
}

static const struct term *first_argument(struct planner *planner, const struct expr *call) {
  return argument(planner, call, 0);
}

static const struct term *coalesce(struct planner *planner, const struct expr *call) {
  const struct term *result = argument(planner, call, call->argument_count - 1);
  for (int i = call->argument_count - 2; i >= 0; i--) {
    const struct term *term = argument(planner, call, i);
    struct term chosen = *either(planner, node_not(planner->nodes, term->null), term, result);
    chosen.null = node_and(planner->nodes, term->null, result->null);
    result = term_keep(planner, chosen);
  }
  return result;
}

static const struct term *iif(struct planner *planner, const struct expr *call) {
  struct node *condition = scalar_truth(planner, argument(planner, call, 0));
  const struct term *yes = argument(planner, call, 1);
  return either(planner, condition, yes,
                call->argument_count == 3 ? argument(planner, call, 2) : null_term(planner));
}

/* Functions compare without affinity, under the collation of the first argument that has one. */
static struct node *compare_in_call(struct planner *planner, const struct expr *call,
                                    enum expr_kind kind, const struct term *a,
                                    const struct term *b) {
  const char *collation = NULL;
  for (int i = 0; i < call->argument_count && !collation; i++)
    collation = call->arguments[i]->collation;
  return compare(planner, kind, (struct operand){.term = a, .collation = collation},
                 (struct operand){.term = b})
      ->truth;
}

static const struct term *nullif(struct planner *planner, const struct expr *call) {
  const struct term *a = argument(planner, call, 0);
  struct node *equal = compare_in_call(planner, call, EXPR_EQUAL, a, argument(planner, call, 1));
  return either(planner, equal, null_term(planner), a);
}

/* Among equal values min() takes the last, and max() the first. */
static const struct term *extreme(struct planner *planner, const struct expr *call) {
  enum expr_kind replaces = strcmp(call->text, "min") == 0 ? EXPR_LESS_EQUAL : EXPR_GREATER;
  const struct term *best = argument(planner, call, 0);
  struct node *null = best->null;
  for (int i = 1; i < call->argument_count; i++) {
    const struct term *next = argument(planner, call, i);
    null = node_or(planner->nodes, null, next->null);
    best = either(planner, compare_in_call(planner, call, replaces, next, best), next, best);
  }
  return either(planner, null, null_term(planner), best);
}

static const struct term *number_argument(struct planner *planner, const struct expr *call) {
  const struct term *term = argument(planner, call, 0);
  return term->kind == TERM_NUMBER ? term : NULL;
}

static const struct term *absolute(struct planner *planner, const struct expr *call) {
  struct nodes *nodes = planner->nodes;
  const struct term *x = number_argument(planner, call);
  if (!x)
    return NULL;
  struct term result = {.null = x->null, .is_real = x->is_real};
  if (x->integer) {
    if (x->low == INT64_MIN)
      DECLINE(planner, "abs() may meet -9223372036854775808, which is an error");
    struct node *negated = node_binary(nodes, OP_SUBTRACT, planner->zero, x->integer);
    result.integer = node_select(nodes, node_binary(nodes, OP_LESS, x->integer, planner->zero),
                                 negated, x->integer);
    result.high = -x->low > x->high ? -x->low : x->high;
  }
  if (x->real) {
    result.real = node_real_call(nodes, "real_abs", OPERANDS(x->real));
    result.interval = (struct interval){0, interval_magnitude(x->interval), x->interval.least};
  }
  return term_keep(planner, result);
}

/* floor(), ceil() and trunc() leave integers as they are. */
static const struct term *rounded(struct planner *planner, const struct expr *call) {
  const struct term *x = number_argument(planner, call);
  if (!x || !x->real)
    return x;
  const char *name = call->text[0] == 'f' ? "floor" : call->text[0] == 'c' ? "ceil" : "trunc";
  return term_keep(planner,
                   (struct term){.null = x->null,
                                 .is_real = x->is_real,
                                 .integer = x->integer,
                                 .low = x->low,
                                 .high = x->high,
                                 .real = node_real_call(planner->nodes, name, OPERANDS(x->real)),
                                 .interval = {floor(x->interval.low), ceil(x->interval.high), 1}});
}

static const struct term *to_whole(struct planner *planner, const struct term *x) {
  struct nodes *nodes = planner->nodes;
  struct node *real = term_double(planner, x);
  struct interval bounds = term_interval(x);
  struct node *half =
      node_select(nodes, node_binary(nodes, OP_LESS, real, node_real_constant(nodes, 0)),
                  node_real_constant(nodes, -0.5), node_real_constant(nodes, 0.5));
  bounds = (struct interval){bounds.low - 0.5, bounds.high + 0.5, 0};
  const struct term *whole = arithmetic_real(
      planner,
      arithmetic_integer(
          planner, term_real(planner, node_binary(nodes, OP_ADD, real, half), x->null, bounds)));
  if (interval_magnitude(bounds) < 0x1p52)
    return whole;
  struct node *is_large = node_binary(nodes, OP_LESS, node_real_constant(nodes, 0x1p52),
                                      node_real_call(nodes, "real_abs", OPERANDS(real)));
  return term_real(planner, node_select(nodes, is_large, real, whole->real), x->null,
                   (struct interval){bounds.low - 1, bounds.high + 1, 1});
}

/* A number that is all but a decimal of so many places is never near a tie. */
static const struct term *to_own_places(struct planner *planner, const struct term *x,
                                        int64_t places) {
  struct decimal decimal = x->decimal;
  if (!decimal.digits || decimal.scale > places || decimal.scale > ROUND_SURE_PLACES ||
      places > ROUND_MOST_PLACES)
    return NULL;
  double digits = interval_magnitude(term_interval(decimal.digits)) *
                  decimal_power((int)places - decimal.scale);
  if (digits >= ROUND_MOST_DIGITS || digits * decimal.error > 0.25)
    return NULL;
  struct term exact =
      *arithmetic_binary(planner, EXPR_DIVIDE, decimal.digits,
                         term_constant(planner, value_real(decimal_power(decimal.scale))));
  exact.null = x->null;
  exact.decimal = (struct decimal){decimal.digits, decimal.scale, DBL_EPSILON / 2};
  return term_keep(planner, exact);
}

/* Versions differ at ties, unless no places are left. */
static const struct term *round_term(struct planner *planner, const struct expr *call) {
  struct value places = value_integer(0);
  if (call->argument_count == 2 && !expr_is_constant(call->arguments[1]))
    return NULL;
  if (call->argument_count == 2)
    places = evaluate_constant(planner, call->arguments[1]);
  const struct term *x = number_argument(planner, call);
  if (!x || places.type != SQLITE_INTEGER || places.integer < 0)
    return NULL;
  return places.integer == 0 ? to_whole(planner, x) : to_own_places(planner, x, places.integer);
}

static const struct term *square_root(struct planner *planner, const struct expr *call) {
  struct nodes *nodes = planner->nodes;
  const struct term *x = number_argument(planner, call);
  if (!x)
    return NULL;
  struct node *value = term_double(planner, x);
  struct interval bounds = term_interval(x);
  struct node *null = x->null;
  if (bounds.low < 0)
    null = node_or(nodes, null, node_binary(nodes, OP_LESS, value, node_real_constant(nodes, 0)));
  return term_real(planner, node_real_call(nodes, "sqrt", OPERANDS(value)), null,
                   (struct interval){0, sqrt(fmax(bounds.high, 0)), sqrt(bounds.least)});
}

static const struct term *sign(struct planner *planner, const struct expr *call) {
  const struct term *x = number_argument(planner, call);
  if (!x)
    return NULL;
  const struct term *zero = term_integer(planner, planner->zero, planner->zero, 0, 0);
  struct node *value =
      node_binary(planner->nodes, OP_SUBTRACT, compare_numbers(planner, OP_LESS, zero, x),
                  compare_numbers(planner, OP_LESS, x, zero));
  return term_integer(planner, value, x->null, -1, 1);
}

static const struct term *type_name(struct planner *planner, const struct expr *call) {
  const struct term *x = number_argument(planner, call);
  if (!x)
    return NULL;
  const struct value names[] = {value_text("integer", 7), value_text("real", 4),
                                value_text("null", 4)};
  struct node *index =
      node_select(planner->nodes, x->null, node_constant(planner->nodes, 2), x->is_real);
  return domain_lookup(planner, index, names, COUNT_OF(names));
}

static const struct function {
  const char *name;
  int least_arguments, most_arguments;
  const struct term *(*term)(struct planner *planner, const struct expr *call);
} functions[] = {
    {"abs", 1, 1, absolute},
    {"ceil", 1, 1, rounded},
    {"ceiling", 1, 1, rounded},
    {"coalesce", 2, INT32_MAX, coalesce},
    {"floor", 1, 1, rounded},
    {"if", 2, 3, iif},
    {"ifnull", 2, 2, coalesce},
    {"iif", 2, 3, iif},
    {"likelihood", 2, 2, first_argument},
    {"likely", 1, 1, first_argument},
    {"max", 2, INT32_MAX, extreme},
    {"min", 2, INT32_MAX, extreme},
    {"nullif", 2, 2, nullif},
    {"round", 1, 2, round_term},
    {"sign", 1, 1, sign},
    {"sqrt", 1, 1, square_root},
    {"trunc", 1, 1, rounded},
    {"typeof", 1, 1, type_name},
    {"unlikely", 1, 1, first_argument},
};

const struct term *function_term(struct planner *planner, const struct expr *call) {
  for (int i = 0; i < COUNT_OF(functions) && call->built_in; i++) {
    const struct function *function = &functions[i];
    if (strcmp(function->name, call->text) == 0 &&
        call->argument_count >= function->least_arguments &&
        call->argument_count <= function->most_arguments)
      return function->term(planner, call);
  }
  if (call->built_in)
    return text_function(planner, call);
  const struct user_function *users =
      user_function_called(planner->request.connection, call, DEFINITION_FUNCTION);
  return users ? users->plan_call(planner, users, call) : NULL;
}
