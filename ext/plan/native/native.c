/* Finding a native function, and those that are operators or choices. */
#include "plan/native/native.h"

#include "column/decimal.h"
#include "front/comparison.h"

const char *site_string(const struct call_site *site, int index) {
  const struct value *value = site->constants[index];
  if (!value || value->type != SQLITE_TEXT)
    return NULL;
  const char *string = arena_copy(site->arena, value->bytes, value->length);
  return strlen(string) == value->length ? string : NULL;
}

static struct value first(const struct native_call *call) {
  return call->in[0];
}

/* 1 or 0; or NULL, or undecided. */
static struct value truth(struct value value) {
  if (value_is_number(&value))
    return value_integer(value.type == SQLITE_INTEGER ? value.integer != 0 : value.real != 0);
  return value.type == SQLITE_NULL ? value : undecided();
}

static struct value negation(const struct native_call *call) {
  struct value holds = truth(call->in[0]);
  return is_undecided(&holds) ? holds : value_integer(!holds.integer);
}

const void *site_expression(const struct call_site *site) {
  return site->expr;
}

static enum expr_kind kind_of(const struct native_call *call) {
  return ((const struct expr *)call->prepared)->kind;
}

static struct value connective(const struct native_call *call) {
  struct value a = truth(call->in[0]), b = truth(call->in[1]);
  bool decisive = kind_of(call) == EXPR_OR;
  if (is_undecided(&a) || is_undecided(&b))
    return undecided();
  if (a.type == SQLITE_NULL)
    return b.type != SQLITE_NULL && b.integer == decisive ? b : a;
  return a.integer == decisive ? a : b;
}

static struct value real_arithmetic(enum expr_kind kind, double a, double b) {
  if (kind == EXPR_REMAINDER && fmax(fabs(a), fabs(b)) >= 0x1p53)
    return undecided();
  if (kind == EXPR_REMAINDER)
    return fabs(b) < 1 ? value_null() : value_real((double)((int64_t)a % (int64_t)b));
  if (kind == EXPR_DIVIDE)
    return b == 0 ? value_null() : real_or_null(a / b);
  return real_or_null(kind == EXPR_ADD ? a + b : kind == EXPR_SUBTRACT ? a - b : a * b);
}

static struct value integer_arithmetic(enum expr_kind kind, int64_t a, int64_t b) {
  int64_t result;
  if (kind == EXPR_DIVIDE || kind == EXPR_REMAINDER)
    return b > 0    ? value_integer(kind == EXPR_DIVIDE ? a / b : a % b)
           : b == 0 ? value_null()
                    : undecided();
  bool overflows = kind == EXPR_ADD        ? __builtin_add_overflow(a, b, &result)
                   : kind == EXPR_SUBTRACT ? __builtin_sub_overflow(a, b, &result)
                                           : __builtin_mul_overflow(a, b, &result);
  return overflows ? undecided() : value_integer(result);
}

static struct value negative(const struct native_call *call) {
  const struct value *x = call->in;
  if (x->type == SQLITE_INTEGER)
    return integer_arithmetic(EXPR_SUBTRACT, 0, x->integer);
  return x->type == SQLITE_FLOAT ? real_arithmetic(EXPR_SUBTRACT, 0, x->real) : undecided();
}

/* % takes the whole part of a text from its digits, and not from the real that they make. */
static struct value as_number(struct value value, enum expr_kind kind) {
  if (value.type != SQLITE_TEXT || value.length == 0)
    return value_is_number(&value) ? value : undecided();
  value = native_number(value.bytes, value.bytes + value.length);
  return kind == EXPR_REMAINDER && value.type == SQLITE_FLOAT ? undecided() : value;
}

static struct value arithmetic(const struct native_call *call) {
  struct value a = as_number(call->in[0], kind_of(call)), b = as_number(call->in[1], kind_of(call));
  if (is_undecided(&a) || is_undecided(&b))
    return undecided();
  return a.type == SQLITE_INTEGER && b.type == SQLITE_INTEGER
             ? integer_arithmetic(kind_of(call), a.integer, b.integer)
             : real_arithmetic(kind_of(call), number_as_real(&a), number_as_real(&b));
}

static bool is_converted(const struct value *value, enum affinity affinity) {
  return affinity >= AFFINITY_NUMERIC ? value->type == SQLITE_TEXT
                                      : affinity == AFFINITY_TEXT && value_is_number(value);
}

static enum affinity affinity_in(const struct expr *expr) {
  return comparison_affinity(expr->arguments[0]->affinity, expr->arguments[1]->affinity);
}

static const void *plain_comparison(const struct call_site *site) {
  for (int i = 0; i < 2; i++)
    if (!collation_is_binary(site->expr->arguments[i]->collation) ||
        (site->constants[i] && is_converted(site->constants[i], affinity_in(site->expr))))
      return NULL;
  return site->expr;
}

static struct value comparison(const struct native_call *call) {
  const struct value *a = &call->in[0], *b = &call->in[1];
  enum expr_kind kind = kind_of(call);
  if (a->type == SQLITE_NULL || b->type == SQLITE_NULL)
    return kind == EXPR_IS ? value_integer(a->type == b->type) : value_null();
  enum affinity affinity = affinity_in(call->prepared);
  if (is_converted(a, affinity) || is_converted(b, affinity))
    return undecided();
  int order = value_compare(a, b);
  return value_integer(kind == EXPR_NOT_EQUAL       ? order != 0
                       : kind == EXPR_LESS          ? order < 0
                       : kind == EXPR_LESS_EQUAL    ? order <= 0
                       : kind == EXPR_GREATER       ? order > 0
                       : kind == EXPR_GREATER_EQUAL ? order >= 0
                                                    : order == 0);
}

static struct value first_that_holds(const struct native_call *call) {
  int i = 0;
  for (; i + 1 < call->count; i += 2) {
    struct value holds = truth(call->in[i]);
    if (is_undecided(&holds))
      return holds;
    if (holds.type == SQLITE_INTEGER && holds.integer)
      return call->in[i + 1];
  }
  return i < call->count ? call->in[i] : value_null();
}

static struct value coalesce(const struct native_call *call) {
  int i = 0;
  while (i + 1 < call->count && call->in[i].type == SQLITE_NULL)
    i++;
  return call->in[i];
}

static const void *binary_arguments(const struct call_site *site) {
  for (int i = 0; i < site->expr->argument_count; i++)
    if (!collation_is_binary(site->expr->arguments[i]->collation))
      return NULL;
  return site->expr;
}

static struct value nullif(const struct native_call *call) {
  return value_compare(&call->in[0], &call->in[1]) == 0 ? value_null() : call->in[0];
}

/* Among equal values min() takes the last, and max() the first. */
static struct value extreme(const struct native_call *call) {
  bool is_least = strcmp(((const struct expr *)call->prepared)->text, "min") == 0;
  const struct value *best = call->in;
  for (const struct value *next = best + 1; next < call->in + call->count; next++)
    if ((value_compare(next, best) <= 0) == is_least)
      best = next;
  return *best;
}

static struct value one(const struct native_call *call) {
  (void)call;
  return value_integer(1);
}

const struct native native_presence = {"PRESENCE", 1, 1, one, NULL, TAKES_VALUES};

static const struct native choices[] = {
    {"case", 1, INT32_MAX, first_that_holds, NULL, TAKES_ANYTHING},
    {"coalesce", 2, INT32_MAX, coalesce, NULL, TAKES_ANYTHING},
    {"if", 2, 3, first_that_holds, NULL, TAKES_ANYTHING},
    {"ifnull", 2, 2, coalesce, NULL, TAKES_ANYTHING},
    {"iif", 2, 3, first_that_holds, NULL, TAKES_ANYTHING},
    {"max", 2, INT32_MAX, extreme, binary_arguments, TAKES_VALUES},
    {"min", 2, INT32_MAX, extreme, binary_arguments, TAKES_VALUES},
    {"nullif", 2, 2, nullif, binary_arguments, TAKES_NULL},
    {0}};

static const struct native operators[] = {
    {"same", 1, 1, first, NULL, TAKES_VALUES},
    {"not", 1, 1, negation, NULL, TAKES_VALUES},
    {"negative", 1, 1, negative, NULL, TAKES_VALUES},
    {"connective", 2, 2, connective, site_expression, TAKES_NULL},
    {"arithmetic", 2, 2, arithmetic, site_expression, TAKES_VALUES},
    {"comparison", 2, 2, comparison, plain_comparison, TAKES_NULL},
    {0}};

static const char *name_of(const struct expr *expr) {
  switch (expr->kind) {
  case EXPR_FUNCTION:
    return expr->built_in ? expr->text : "";
  case EXPR_PLUS:
  case EXPR_COLLATE:
    return "same";
  case EXPR_NOT:
    return "not";
  case EXPR_NEGATE:
    return "negative";
  case EXPR_AND:
  case EXPR_OR:
    return "connective";
  case EXPR_CONCATENATE:
    return "||";
  case EXPR_CASE:
    return "case";
  case EXPR_CAST:
    return "cast";
  default:
    return expr->kind >= EXPR_ADD && expr->kind <= EXPR_REMAINDER ? "arithmetic"
           : expr->kind >= EXPR_EQUAL && expr->kind <= EXPR_IS    ? "comparison"
                                                                  : "";
  }
}

static const struct native *find(const struct native *list, const struct expr *expr) {
  const char *name = name_of(expr);
  for (; list->name; list++)
    if (strcmp(list->name, name) == 0 && expr->argument_count >= list->least_arguments &&
        expr->argument_count <= list->most_arguments)
      return list;
  return NULL;
}

const struct native *native_of(const struct expr *expr) {
  static const struct native *const lists[] = {operators,    choices,     native_texts,
                                               native_dates, native_json, native_numbers};
  const struct native *found = NULL;
  for (int i = 0; i < COUNT_OF(lists) && !found; i++)
    found = find(lists[i], expr);
  return found ? found : native_of_reals(name_of(expr), expr->argument_count);
}

bool native_is_date(const struct expr *expr) {
  return find(native_dates, expr) || strcmp(name_of(expr), "timediff") == 0;
}
