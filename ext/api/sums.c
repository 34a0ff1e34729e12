/* sieve_sum(), sieve_total() and sieve_avg(): what kernels compute for sum(), total() and avg(), in
 * plain C. */
#include "register.h"
#include "stats/kernel_library.h"

enum {
  LIMBS = SUM_BINS + SUM_BIN_LIMBS,
  INTEGER_LIMBS = 4, /* of a total of integers; the last is not cut short */
  DIGITS_SHIFT = 44
};

/* SQLite aligns an aggregate's memory to 8 bytes only. */
typedef __int128 wide __attribute__((aligned(8)));

/* A group's terms. Zeroed, it has none. */
struct sum {
  int64_t count;
  wide integers;
  wide digits, magnitude;   /* of the decimals, with and without their signs */
  bool has_real, has_other; /* any term is a real, or is no decimal */
  double infinities;
  long limbs[LIMBS]; /* of the finite reals */
};

static void add_decimal(struct sum *sum, double real) {
  long digits = sum_digits(real);
  sum->has_other = !sum_is_decimal(real);
  sum->digits += digits;
  sum->magnitude += digits < 0 ? -digits : digits;
}

static void add_real(struct sum *sum, double real) {
  sum->has_real = true;
  if (isinf(real)) {
    sum->infinities += real;
    return;
  }
  long *limbs = sum->limbs + sum_bin(real);
#pragma GCC unroll 4
  for (int i = 0; i < SUM_BIN_LIMBS; i++)
    limbs[i] += sum_limb(real, i);
}

/* As in SQLite, text counts as a real unless all of it reads as an integer. */
static void step(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count;
  int type = sqlite3_value_numeric_type(arguments[0]);
  if (type == SQLITE_NULL)
    return;
  struct sum *sum = sqlite3_aggregate_context(context, sizeof *sum);
  if (!sum) {
    sqlite3_result_error_nomem(context);
    return;
  }
  double real;
  if (type == SQLITE_INTEGER) {
    int64_t integer = sqlite3_value_int64(arguments[0]);
    sum->integers += integer;
    real = (double)integer;
  } else {
    real = sqlite3_value_double(arguments[0]);
    add_real(sum, real);
  }
  sum->count++;
  if (!sum->has_other)
    add_decimal(sum, real);
}

static double decimal_total(wide digits) {
  return sum_quotient((long)(digits >> DIGITS_SHIFT), DIGITS_SHIFT,
                      (long)(digits & ((1L << DIGITS_SHIFT) - 1)), SUM_POWER);
}

/* It spends the limbs. */
static double exact_total(struct sum *sum) {
  for (int i = 0; i < INTEGER_LIMBS; i++) {
    wide rest = sum->integers >> i * SUM_BIN_BITS;
    sum->limbs[SUM_UNIT_BIN + i] +=
        (long)(i + 1 < INTEGER_LIMBS ? rest & ((1 << SUM_BIN_BITS) - 1) : rest);
  }
  int first = 0, end = LIMBS;
  while (first < end && sum->limbs[first] == 0)
    first++;
  while (first < end && sum->limbs[end - 1] == 0)
    end--;
  return sum_round_bins(sum->limbs, first, end);
}

/* NaN, of which SQLite makes NULL, if both infinities occur. */
static double real_total(struct sum *sum) {
  if (sum->infinities != 0)
    return sum->infinities;
  if (sum->has_other || sum->count == 1)
    return exact_total(sum);
  double total = decimal_total(sum->digits);
  return sum_cancels(total, decimal_total(sum->magnitude)) ? exact_total(sum) : total;
}

static void finish_sum(sqlite3_context *context) {
  struct sum *sum = sqlite3_aggregate_context(context, 0);
  if (!sum)
    return;
  if (sum->has_real)
    sqlite3_result_double(context, real_total(sum));
  else if (sum->integers < INT64_MIN || sum->integers > INT64_MAX)
    sqlite3_result_error(context, "integer overflow", -1);
  else
    sqlite3_result_int64(context, (int64_t)sum->integers);
}

static void finish_total(sqlite3_context *context) {
  struct sum *sum = sqlite3_aggregate_context(context, 0);
  sqlite3_result_double(context, sum ? real_total(sum) : 0);
}

static void finish_average(sqlite3_context *context) {
  struct sum *sum = sqlite3_aggregate_context(context, 0);
  if (sum)
    sqlite3_result_double(context, real_total(sum) / (double)sum->count);
}

int sums_register(struct connection *connection) {
  static const struct {
    const char *name;
    void (*finish)(sqlite3_context *context);
  } sums[] = {
      {"sieve_sum", finish_sum}, {"sieve_total", finish_total}, {"sieve_avg", finish_average}};
  int status = SQLITE_OK;
  for (int i = 0; i < COUNT_OF(sums) && status == SQLITE_OK; i++)
    status = sqlite3_create_function_v2(connection->db, sums[i].name, 1,
                                        SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, NULL,
                                        NULL, step, sums[i].finish, NULL);
  return status;
}
