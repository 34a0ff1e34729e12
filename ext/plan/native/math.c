/* round(), and the functions of mathematics. SQLite takes those from the process's C library too.
 */
#include "column/decimal.h"
#include "plan/native/native.h"

#include <math.h>

const double log_samples[LOG_SAMPLE_COUNT] = {0.875, 3, 5};

static bool takes_numbers(const struct native_call *call) {
  return value_is_number(&call->in[0]) && value_is_number(&call->in[call->count - 1]);
}

static double to_whole(double real) {
  return fabs(real) > 0x1p52 ? real : (double)(int64_t)(real + (real < 0 ? -0.5 : 0.5));
}

/* SQLite prints the digits and reads them back. Its versions differ near a tie. */
static struct value to_places(double real, int places) {
  double power = decimal_power(places), scaled = fabs(real) * power;
  if (scaled >= ROUND_MOST_DIGITS)
    return undecided();
  double fraction = scaled - (double)(int64_t)scaled;
  if (fabs(fraction - 0.5) <= scaled * 0x1p-48)
    return undecided();
  int64_t digits = (int64_t)scaled + (fraction > 0.5);
  struct value size = places > ROUND_SURE_PLACES ? native_decimal(digits, places)
                                                 : value_real((double)digits / power);
  return real < 0 && !is_undecided(&size) ? value_real(-size.real) : size;
}

static struct value rounded(const struct native_call *call) {
  struct value places = call->count == 2 ? call->in[1] : value_integer(0);
  if (!takes_numbers(call) || places.type != SQLITE_INTEGER || places.integer < INT32_MIN ||
      places.integer > ROUND_MOST_PLACES)
    return undecided();
  double real = number_as_real(call->in);
  return places.integer > 0 ? to_places(real, (int)places.integer) : value_real(to_whole(real));
}

static struct value absolute(const struct native_call *call) {
  struct value x = call->in[0];
  if (x.type == SQLITE_INTEGER && x.integer != INT64_MIN)
    return value_integer(x.integer < 0 ? -x.integer : x.integer);
  return x.type == SQLITE_FLOAT ? value_real(x.real < 0 ? -x.real : x.real) : undecided();
}

/* floor(), ceil() and trunc() leave integers as they are. */
static struct value cut(const struct native_call *call) {
  struct value x = call->in[0];
  char name = ((const struct expr *)call->prepared)->text[0];
  if (x.type != SQLITE_FLOAT)
    return x.type == SQLITE_INTEGER ? x : undecided();
  return value_real(name == 'f' ? floor(x.real) : name == 'c' ? ceil(x.real) : trunc(x.real));
}

static double radians(double x) {
  return x * (M_PI / 180);
}

static double degrees(double x) {
  return x * (180 / M_PI);
}

static double log10_by_ln(double x) {
  return log(x) / M_LN10;
}

static double log2_by_ln(double x) {
  return log(x) / M_LN2;
}

/* A name may have several rows, of which SQLite's version has one. */
static const struct formula_of_reals {
  const char *name;
  double (*of_one)(double);
  double (*of_two)(double, double);
} formulas[] = {
    {"acos", acos, NULL},         {"asin", asin, NULL},       {"atan", atan, NULL},
    {"atan2", NULL, atan2},       {"cos", cos, NULL},         {"cosh", cosh, NULL},
    {"degrees", degrees, NULL},   {"exp", exp, NULL},         {"ln", log, NULL},
    {"log", log10, NULL},         {"log", log10_by_ln, NULL}, {"log10", log10, NULL},
    {"log10", log10_by_ln, NULL}, {"log2", log2, NULL},       {"log2", log2_by_ln, NULL},
    {"mod", NULL, fmod},          {"pow", NULL, pow},         {"power", NULL, pow},
    {"radians", radians, NULL},   {"sin", sin, NULL},         {"sinh", sinh, NULL},
    {"sqrt", sqrt, NULL},         {"tan", tan, NULL},         {"tanh", tanh, NULL}};

int log_base_of(const struct expr *call) {
  if (call->argument_count != 1 || strncmp(call->text, "log", 3) != 0)
    return -1;
  return strcmp(call->text, "log2") == 0;
}

static bool is_sqlites(const struct formula_of_reals *formula, const struct call_site *site) {
  int base = log_base_of(site->expr);
  for (int i = 0; i < LOG_SAMPLE_COUNT && base >= 0; i++)
    if (formula->of_one(log_samples[i]) != site->dialect->logs[base][i])
      return false;
  return true;
}

static const void *find_formula(const struct call_site *site) {
  for (int i = 0; i < COUNT_OF(formulas); i++)
    if (strcmp(formulas[i].name, site->expr->text) == 0 && is_sqlites(&formulas[i], site))
      return &formulas[i];
  return NULL;
}

static struct value of_reals(const struct native_call *call) {
  const struct formula_of_reals *formula = call->prepared;
  if (!takes_numbers(call))
    return undecided();
  double x = number_as_real(call->in);
  if (x == 0 && formula->name[0] == 'l')
    return value_null(); /* and not a logarithm's minus infinity */
  return real_or_null(formula->of_one ? formula->of_one(x)
                                      : formula->of_two(x, number_as_real(&call->in[1])));
}

const struct native native_numbers[] = {{"abs", 1, 1, absolute, NULL, TAKES_VALUES},
                                        {"ceil", 1, 1, cut, site_expression, TAKES_VALUES},
                                        {"ceiling", 1, 1, cut, site_expression, TAKES_VALUES},
                                        {"floor", 1, 1, cut, site_expression, TAKES_VALUES},
                                        {"round", 1, 2, rounded, NULL, TAKES_VALUES},
                                        {"trunc", 1, 1, cut, site_expression, TAKES_VALUES},
                                        {0}};

const struct native *native_of_reals(const char *name, int argument_count) {
  static const struct native native = {"of reals", 1, 2, of_reals, find_formula, TAKES_VALUES};
  for (int i = 0; i < COUNT_OF(formulas); i++)
    if (strcmp(formulas[i].name, name) == 0 && argument_count == (formulas[i].of_one ? 1 : 2))
      return &native;
  return NULL;
}
