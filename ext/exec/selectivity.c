#include "exec/selectivity.h"

#include <math.h>

static const double GUESSED_OTHER = 0.4;

bool column_test_read(const struct expr *expr, const struct relation *relation,
                      struct column_test *test) {
  enum expr_kind kind = expr->kind;
  bool binary = (kind >= EXPR_EQUAL && kind <= EXPR_IS && kind != EXPR_NOT_EQUAL);
  if ((!binary && kind != EXPR_BETWEEN && kind != EXPR_IN_LIST) || expr->explicit_collation)
    return false;
  int side = binary && expr->arguments[0]->kind != EXPR_COLUMN;
  const struct expr *column = expr->arguments[side];
  if (column->kind != EXPR_COLUMN || column->relation != relation)
    return false;
  for (int i = 0; i < expr->argument_count; i++)
    if (i != side && !expr_is_constant(expr->arguments[i]))
      return false;
  *test = (struct column_test){.conjunct = expr, .column = column};
  if (kind == EXPR_IN_LIST) {
    test->equals = expr->argument_count - 1;
    return test->equals > 0;
  }
  const struct expr *constant = expr->arguments[!side];
  bool below = (kind == EXPR_LESS || kind == EXPR_LESS_EQUAL) != side;
  test->equals = kind == EXPR_EQUAL || kind == EXPR_IS;
  test->low = test->equals || kind == EXPR_BETWEEN || !below ? constant : NULL;
  test->high = kind == EXPR_BETWEEN ? expr->arguments[2] : test->equals || below ? constant : NULL;
  return true;
}

static bool comparable(const struct value *a, const struct value *b) {
  return a->type != SQLITE_NULL &&
         (a->type == b->type || (value_is_number(a) && value_is_number(b)));
}

double selectivity_in_chunk(const struct column_test *test, struct parameters parameters,
                            const struct chunk_summary *chunk, double rows) {
  struct value low = plain_value(test->low, parameters), high = plain_value(test->high, parameters);
  if ((comparable(&low, &chunk->high) && value_compare(&low, &chunk->high) > 0) ||
      (comparable(&high, &chunk->low) && value_compare(&high, &chunk->low) < 0))
    return 0;
  if ((!test->low || (comparable(&low, &chunk->low) && value_compare(&low, &chunk->low) <= 0)) &&
      (!test->high || (comparable(&high, &chunk->high) && value_compare(&high, &chunk->high) >= 0)))
    return 1;
  if (!value_is_number(&chunk->low) || !value_is_number(&chunk->high))
    return !test->equals ? GUESSED_OTHER
                         : fmin(1, test->equals * (chunk->repetitive ? GUESSED_EQUAL : 1 / rows));
  double first = number_as_real(&chunk->low), last = number_as_real(&chunk->high);
  double step = chunk->scale >= 0 ? pow(10, -chunk->scale) : (last - first) / rows;
  if (!(last > first) || !isfinite(last - first))
    return 1;
  if (test->equals)
    return fmin(1, test->equals * step / (last - first + step));
  if ((test->low && !value_is_number(&low)) || (test->high && !value_is_number(&high)))
    return GUESSED_OTHER;
  double kept = fmin(last, test->high ? number_as_real(&high) : last) -
                fmax(first, test->low ? number_as_real(&low) : first);
  return fmax(0, (kept + step) / (last - first + step));
}

double selectivity_guess(const struct expr *condition) {
  struct expr *const *arguments = condition->arguments;
  switch (condition->kind) {
  case EXPR_AND:
    return selectivity_guess(arguments[0]) * selectivity_guess(arguments[1]);
  case EXPR_OR:
    return fmin(1, selectivity_guess(arguments[0]) + selectivity_guess(arguments[1]));
  case EXPR_NOT:
    return fmax(1 - selectivity_guess(arguments[0]), GUESSED_OTHER);
  case EXPR_NOT_EQUAL:
    return 1 - GUESSED_EQUAL;
  case EXPR_EQUAL:
  case EXPR_IS:
    return GUESSED_EQUAL;
  case EXPR_IN_LIST:
    return fmin(1, (condition->argument_count - 1) * GUESSED_EQUAL);
  default:
    return GUESSED_OTHER;
  }
}
