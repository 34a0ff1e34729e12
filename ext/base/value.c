#include "base/value.h"

#include "base/sqlite.h"

#include <math.h>
#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int class_rank(const struct value *value) {
  static const int ranks[] = {[SQLITE_NULL] = 0,
                              [SQLITE_INTEGER] = 1,
                              [SQLITE_FLOAT] = 1,
                              [SQLITE_TEXT] = 2,
                              [SQLITE_BLOB] = 3};
  return ranks[value->type];
}

static int compare_integer_with_real(int64_t integer, double real) {
  if (real < -0x1p63)
    return 1;
  if (real >= 0x1p63)
    return -1;
  int64_t whole = (int64_t)real;
  return integer != whole ? ORDER(integer, whole) : ORDER((double)whole, real);
}

static int compare_numbers(const struct value *a, const struct value *b) {
  if (a->type == b->type)
    return a->type == SQLITE_INTEGER ? ORDER(a->integer, b->integer) : ORDER(a->real, b->real);
  return a->type == SQLITE_INTEGER ? compare_integer_with_real(a->integer, b->real)
                                   : -compare_integer_with_real(b->integer, a->real);
}

int value_compare(const struct value *a, const struct value *b) {
  if (class_rank(a) != class_rank(b))
    return ORDER(class_rank(a), class_rank(b));
  if (a->type == SQLITE_NULL)
    return 0;
  if (value_is_number(a))
    return compare_numbers(a, b);
  uint32_t shorter = a->length < b->length ? a->length : b->length;
  int order = shorter > 0 ? memcmp(a->bytes, b->bytes, shorter) : 0;
  return order != 0 ? ORDER(order, 0) : ORDER(a->length, b->length);
}

int value_compare_exactly(const struct value *a, const struct value *b) {
  int order = value_compare(a, b);
  if (order != 0 || a->type != b->type)
    return order != 0 ? order : ORDER(a->type, b->type);
  return a->type == SQLITE_FLOAT ? ORDER(!signbit(a->real), !signbit(b->real)) : 0;
}

static bool mentions(const char *declared, const char *pattern) {
  return sqlite3_strlike(pattern, declared, 0) == 0;
}

enum affinity affinity_of_type(const char *declared) {
  if (!declared || !*declared)
    return AFFINITY_BLOB;
  if (mentions(declared, "%INT%"))
    return AFFINITY_INTEGER;
  if (mentions(declared, "%CHAR%") || mentions(declared, "%CLOB%") || mentions(declared, "%TEXT%"))
    return AFFINITY_TEXT;
  if (mentions(declared, "%BLOB%"))
    return AFFINITY_BLOB;
  if (mentions(declared, "%REAL%") || mentions(declared, "%FLOA%") || mentions(declared, "%DOUB%"))
    return AFFINITY_REAL;
  return AFFINITY_NUMERIC;
}

const char *affinity_type(enum affinity affinity) {
  static const char *const types[] = {
      [AFFINITY_NONE] = "",           [AFFINITY_BLOB] = "",           [AFFINITY_TEXT] = "TEXT",
      [AFFINITY_NUMERIC] = "NUMERIC", [AFFINITY_INTEGER] = "INTEGER", [AFFINITY_REAL] = "REAL"};
  return types[affinity];
}
