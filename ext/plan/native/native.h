/* Native functions: SQL's functions and operators over one set of values, in C that any thread may
 * run. Each answers only where every version of SQLite agrees, and where none raises an error. For
 * other values it is `undecided`, and SQLite is asked. */
#ifndef SIEVE_PLAN_NATIVE_NATIVE_H
#define SIEVE_PLAN_NATIVE_NATIVE_H

#include "base/buffer.h"
#include "front/query.h"

#include <math.h>

enum {
  LOG_SAMPLE_COUNT = 3,
  ROUND_MOST_PLACES = 9,
  ROUND_SURE_PLACES = 3 /* up to which every version reads digits back as the nearest real */
};

/* Nor do versions differ in how they print so few digits, away from a tie. */
#define ROUND_MOST_DIGITS 0x1p40

/* What differs between connections, and between versions of SQLite. */
struct dialect {
  int64_t most_bytes, most_pattern_bytes;
  uint64_t real_spelling;           /* a hash of how it writes a real */
  double logs[2][LOG_SAMPLE_COUNT]; /* of log_samples, by log_base_of() */
  bool like_ignores_case;
  bool rounds_milliseconds; /* it does not cut off the further digits of a time */
};

/* A call as it is written. */
struct call_site {
  struct arena *arena;
  const struct dialect *dialect;
  const struct expr *expr;
  const struct value *const *constants; /* for each argument, its value or NULL */
};

struct native_call {
  const struct value *in;
  int count;
  const void *prepared;
  const struct dialect *dialect;
  struct buffer *space; /* empty, for the bytes of the result; the caller checks it for failure */
};

struct native {
  const char *name; /* NULL ends a list */
  int least_arguments, most_arguments;
  struct value (*compute)(const struct native_call *call);
  /* Optional. Reads the constants once, and returns NULL if they rule the function out. */
  const void *(*prepare)(const struct call_site *site);
  enum {
    TAKES_VALUES, /* an argument that is undecided or NULL makes the result so */
    TAKES_NULL,
    TAKES_ANYTHING /* it is a choice, and SQLite too may not evaluate every argument */
  } takes;
};

static inline struct value undecided(void) {
  return (struct value){0};
}

static inline bool is_undecided(const struct value *value) {
  return value->type == 0;
}

static inline struct value real_or_null(double real) {
  return isnan(real) ? value_null() : value_real(real);
}

/* What the call has written to its space. */
static inline struct value call_result(const struct native_call *call) {
  return (int64_t)call->space->length < call->dialect->most_bytes
             ? value_text(call->space->bytes, (uint32_t)call->space->length)
             : undecided();
}

/* The `prepare` of a function that needs only its own expression. */
const void *site_expression(const struct call_site *site);

/* A constant argument as a string; NULL if it is anything else, or holds a NUL. */
const char *site_string(const struct call_site *site, int index);

/* The native form of a built-in function or of an operator, or NULL. */
const struct native *native_of(const struct expr *expr);

/* Whether the expression is a date function, and whether a call of one may read the clock or the
 * time zone. */
bool native_is_date(const struct expr *expr);
bool date_reads_clock(const struct value *arguments, int count);

/* The real that SQLite reads for digits / 10^scale. */
struct value native_decimal(int64_t digits, int scale);

/* The integer or the real that all these bytes spell: -?digits[.digits]. */
struct value native_number(const unsigned char *at, const unsigned char *end);

/* A value that compares under BINARY as its argument does under NOCASE. SQL cannot call it. */
extern const struct native native_nocase_key;

/* An integer that never falls where its argument rises under BINARY, and whether it tells values
 * like this one apart. SQL cannot call it. */
extern const struct native native_time_rank;
bool time_rank_suits(const struct value *value);

/* 1 for any value but NULL. SQL cannot call it. */
extern const struct native native_presence;

/* Arguments that tell apart the ways in which versions take logarithms; and for a call of a
 * function, 0 if it is one to the base 10, 1 for the base 2, or else -1. */
extern const double log_samples[LOG_SAMPLE_COUNT];
int log_base_of(const struct expr *call);

/* native_of()'s own. */
extern const struct native native_texts[], native_dates[], native_json[], native_numbers[];
const struct native *native_of_reals(const char *name, int argument_count);

#endif
