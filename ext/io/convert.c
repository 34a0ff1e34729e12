/* One value at a time. convert_chunk.c has the bulk forms. */
#include "io/convert.h"

#include "column/decimal.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  SECONDS_A_DAY = 86400,
  JULIAN_DAY_OF_1970 = 2440588,
  DAYS_IN_400_YEARS = 146097,
  DAYS_FROM_MARCH_0000_TO_1970 = 719468,
  BILLION = 1000000000,
  LIMBS = DECIMAL_BYTES_LIMIT / 4,
  MOST_DIGITS = 81 /* 256 bits, in groups of nine */
};

/* Division that rounds down, so that the rest is never negative. */
static int64_t divide_down(int64_t number, int64_t divisor, int64_t *rest) {
  bool borrow = number % divisor < 0;
  *rest = number % divisor + (borrow ? divisor : 0);
  return number / divisor - borrow;
}

static inline char *put_digits(char *at, uint32_t number, int count) {
#pragma GCC unroll 4
  for (int i = count - 1; i >= 0; i--, number /= 10)
    at[i] = (char)('0' + number % 10);
  return at + count;
}

static char *put_field(char *at, char separator, uint32_t number) {
  *at = separator;
  return put_digits(at + 1, number, 2);
}

/* Counts from a 1 March, which puts each leap day at the end of its year. */
static char *put_date(char *at, int64_t days) {
  int64_t rest;
  int64_t cycle = divide_down((int64_t)((uint64_t)days + DAYS_FROM_MARCH_0000_TO_1970),
                              DAYS_IN_400_YEARS, &rest);
  uint32_t century = (4 * (uint32_t)rest + 3) / DAYS_IN_400_YEARS;
  uint32_t day = (uint32_t)rest - century * DAYS_IN_400_YEARS / 4;
  uint32_t years = (4 * day + 3) / 1461;
  day -= years * 1461 / 4;
  uint32_t months = (5 * day + 2) / 153;
  day -= (153 * months + 2) / 5;
  int64_t year = 400 * cycle + (100 * century + years + (months >= 10));
  if (year >= 0 && year <= 9999)
    at = put_digits(at, (uint32_t)year, 4);
  else
    at += snprintf(at, CONVERTED_BYTES, "%+05" PRId64, year);
  return put_field(put_field(at, '-', (months + 2) % 12 + 1), '-', day + 1);
}

/* As pandas prints them: 2024-03, 2024Q1 and 2024. */
static char *put_months(char *at, int64_t count, int months) {
  int64_t rest, years = divide_down(count, 12 / months, &rest);
  at += snprintf(at, CONVERTED_BYTES, "%04" PRId64, (int64_t)((uint64_t)years + 1970));
  if (months == 3)
    return put_digits(stpcpy(at, "Q"), (uint32_t)rest + 1, 1);
  return months == 1 ? put_field(at, '-', (uint32_t)rest + 1) : at;
}

/* The text depends only on the instant, not on the unit that it was stored in. */
static char *put_fraction(char *at, uint32_t nanoseconds) {
  if (nanoseconds == 0)
    return at;
  *at++ = '.';
  put_digits(at, nanoseconds, 9);
  if (nanoseconds % 1000000 == 0)
    return at + 3;
  return at + (nanoseconds % 1000 == 0 ? 6 : 9);
}

struct instant {
  int64_t seconds;
  uint32_t nanoseconds;
};

static struct instant instant_of(int64_t count, int scale) {
  int64_t rest;
  switch (scale) {
  case 3:
    count = divide_down(count, 1000, &rest);
    return (struct instant){count, (uint32_t)rest * 1000000};
  case 6:
    count = divide_down(count, 1000000, &rest);
    return (struct instant){count, (uint32_t)rest * 1000};
  case 9:
    count = divide_down(count, BILLION, &rest);
    return (struct instant){count, (uint32_t)rest};
  default:
    return (struct instant){count, 0};
  }
}

/* Twelve bytes are a little-endian count. Seconds beyond 64 bits stop at their limit. */
static struct instant instant_of_timestamp(struct value stored, int scale) {
  if (stored.type == SQLITE_INTEGER)
    return instant_of(stored.integer, scale);
  uint64_t low;
  int32_t high;
  memcpy(&low, stored.bytes, sizeof low);
  memcpy(&high, stored.bytes + sizeof low, sizeof high);
  int64_t unit = (int64_t)decimal_power(scale);
  __int128 count = high * ((__int128)1 << 64) + low, seconds = count / unit - (count % unit < 0);
  if (seconds != (int64_t)seconds)
    return (struct instant){high < 0 ? INT64_MIN : INT64_MAX, 0};
  return (struct instant){(int64_t)seconds, instant_of((int64_t)(count % unit), scale).nanoseconds};
}

/* Spark computes the two fields from microseconds with arithmetic that wraps in the far future.
 * Wrapping the same way undoes that, and changes nothing else. */
static struct instant instant_of_int96(const unsigned char *bytes) {
  int64_t nanoseconds, rest;
  int32_t day;
  memcpy(&nanoseconds, bytes, sizeof nanoseconds);
  memcpy(&day, bytes + sizeof nanoseconds, sizeof day);
  uint64_t microseconds = (uint64_t)((int64_t)day - JULIAN_DAY_OF_1970) * SECONDS_A_DAY * 1000000 +
                          (uint64_t)divide_down(nanoseconds, 1000, &rest);
  struct instant instant = instant_of((int64_t)microseconds, 6);
  instant.nanoseconds += (uint32_t)rest;
  return instant;
}

/* 24:00:00 is a time of day to some writers and to SQLite; anything else wraps round. */
static char *put_time(char *at, struct instant time) {
  if (time.seconds < 0 || time.seconds > SECONDS_A_DAY)
    divide_down(time.seconds, SECONDS_A_DAY, &time.seconds);
  uint32_t seconds = (uint32_t)time.seconds;
  at = put_digits(at, seconds / 3600, 2);
  at = put_field(put_field(at, ':', seconds / 60 % 60), ':', seconds % 60);
  return put_fraction(at, time.nanoseconds);
}

static char *put_timestamp(char *at, struct instant instant) {
  at = put_date(at, divide_down(instant.seconds, SECONDS_A_DAY, &instant.seconds));
  *at = ' ';
  return put_time(at + 1, instant);
}

static char *put_interval(char *at, const unsigned char *bytes) {
  uint32_t fields[3];
  memcpy(fields, bytes, sizeof fields);
  at += snprintf(at, CONVERTED_BYTES, "P%" PRIu32 "M%" PRIu32 "DT%" PRIu32, fields[0], fields[1],
                 fields[2] / 1000);
  at = put_fraction(at, fields[2] % 1000 * 1000000);
  *at = 'S';
  return at + 1;
}

static char *put_uuid(char *at, const unsigned char *bytes) {
  static const char digits[] = "0123456789abcdef";
  for (int i = 0; i < 16; i++) {
    if (i == 4 || i == 6 || i == 8 || i == 10)
      *at++ = '-';
    *at++ = digits[bytes[i] >> 4];
    *at++ = digits[bytes[i] & 15];
  }
  return at;
}

static struct value from_float16(const unsigned char *bytes) {
  int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
  if (exponent == 31 && fraction != 0)
    return value_null();
  double real = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31)
    real = INFINITY;
  return value_real(bytes[1] & 0x80 ? -real : real);
}

/* A decimal's unscaled value, in limbs from least to most significant. */
struct magnitude {
  uint32_t limbs[LIMBS];
  bool negative;
};

static bool magnitude_of(struct value stored, struct magnitude *magnitude) {
  if (stored.type == SQLITE_INTEGER) {
    uint64_t bits = stored.integer < 0 ? -(uint64_t)stored.integer : (uint64_t)stored.integer;
    *magnitude = (struct magnitude){{(uint32_t)bits, (uint32_t)(bits >> 32)}, stored.integer < 0};
    return true;
  }
  *magnitude = (struct magnitude){.negative = stored.length > 0 && stored.bytes[0] & 0x80};
  uint32_t sign = magnitude->negative ? 0xff : 0;
  for (uint32_t i = 0; i < stored.length; i++) {
    uint32_t byte = stored.bytes[stored.length - 1 - i] ^ sign;
    if (i < DECIMAL_BYTES_LIMIT)
      magnitude->limbs[i / 4] |= byte << 8 * (i % 4);
    else if (byte != 0)
      return false;
  }
  bool carry = magnitude->negative;
  for (int i = 0; i < LIMBS && carry; i++)
    carry = ++magnitude->limbs[i] == 0;
  return !carry;
}

/* Writes the digits backwards from `end`, at least `least` of them, and returns the first. */
static char *put_magnitude(struct magnitude magnitude, int least, char *end) {
  char *first = end;
  for (int top = LIMBS - 1;;) {
    while (top >= 0 && magnitude.limbs[top] == 0)
      top--;
    if (top < 0 && end - first >= least)
      break;
    uint64_t rest = 0;
    for (int i = top; i >= 0; i--) {
      rest = rest << 32 | magnitude.limbs[i];
      magnitude.limbs[i] = (uint32_t)(rest / BILLION);
      rest %= BILLION;
    }
    first -= 9;
    put_digits(first, (uint32_t)rest, 9);
  }
  while (end - first > least && *first == '0')
    first++;
  return first;
}

uint32_t convert_decimal_text(struct value stored, int scale, char room[CONVERTED_BYTES]) {
  struct magnitude magnitude;
  if (!magnitude_of(stored, &magnitude))
    return 0;
  char digits[MOST_DIGITS], *end = digits + sizeof digits, *at = room;
  int fraction = scale > 0 ? scale : 0;
  char *first = put_magnitude(magnitude, fraction + 1, end);
  if (magnitude.negative)
    *at++ = '-';
  at = mempcpy(at, first, (size_t)(end - fraction - first));
  if (fraction > 0) {
    *at++ = '.';
    at = mempcpy(at, end - fraction, (size_t)fraction);
  }
  for (int i = scale; i < 0 && *first != '0'; i++)
    *at++ = '0';
  return (uint32_t)(at - room);
}

/* The C library rounds correctly, and reads no locale where there is no decimal point. */
static struct value from_decimal(struct value stored, int scale, char room[CONVERTED_BYTES]) {
  uint32_t length = convert_decimal_text(stored, 0, room);
  if (length == 0)
    return stored;
  for (; scale > 0 && length > 1 && room[length - 1] == '0'; scale--)
    length--;
  for (; scale < 0; scale++)
    room[length++] = '0';
  (void)snprintf(room + length, CONVERTED_BYTES - length, "e-%d", scale);
  double real = strtod(room, NULL);
  if (scale == 0 && fabs(real) <= 0x1p63) {
    bool negative = room[0] == '-';
    uint64_t bits = strtoull(room + negative, NULL, 10);
    if (bits <= (uint64_t)INT64_MAX + negative)
      return value_integer((int64_t)(negative ? -bits : bits));
  }
  return fabs(real) < 0x1p63 && real == floor(real) ? value_integer((int64_t)real)
                                                    : value_real(real);
}

uint32_t convert_real_text(double real, char room[CONVERTED_BYTES]) {
  if (isinf(real))
    return (uint32_t)snprintf(room, CONVERTED_BYTES, "%s9e999", real < 0 ? "-" : "");
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  locale_t before = uselocale(plain);
  int length = 0;
  for (int digits = 15; digits <= 17; digits++) {
    length = snprintf(room, CONVERTED_BYTES, "%.*g", digits, real);
    if (strtod(room, NULL) == real)
      break;
  }
  uselocale(before);
  if (plain)
    freelocale(plain);
  if (!strpbrk(room, ".e"))
    length += snprintf(room + length, 3, ".0");
  return (uint32_t)length;
}

static struct value text_between(const char *start, const char *end) {
  return value_text(start, (uint32_t)(end - start));
}

struct value convert_value(struct meaning meaning, struct value stored,
                           char room[CONVERTED_BYTES]) {
  if (stored.type == SQLITE_NULL)
    return stored;
  switch (meaning.kind) {
  case MEANING_PLAIN:
    return stored.type == SQLITE_FLOAT && isnan(stored.real) ? value_null() : stored;
  case MEANING_TEXT:
    return value_text(stored.bytes, stored.length);
  case MEANING_UNSIGNED:
    return stored.integer < 0 ? value_real((double)(uint64_t)stored.integer) : stored;
  case MEANING_DECIMAL:
    return from_decimal(stored, meaning.scale, room);
  case MEANING_DATE:
    return text_between(room, put_date(room, stored.integer));
  case MEANING_MONTHS:
    return text_between(room, put_months(room, stored.integer, meaning.scale));
  case MEANING_TIME:
    return text_between(room, put_time(room, instant_of(stored.integer, meaning.scale)));
  case MEANING_TIMESTAMP:
    return text_between(room, put_timestamp(room, instant_of_timestamp(stored, meaning.scale)));
  case MEANING_INT96:
    return text_between(room, put_timestamp(room, instant_of_int96(stored.bytes)));
  case MEANING_INTERVAL:
    return text_between(room, put_interval(room, stored.bytes));
  case MEANING_FLOAT16:
    return from_float16(stored.bytes);
  case MEANING_UUID:
    return text_between(room, put_uuid(room, stored.bytes));
  }
  return stored;
}

bool meaning_of_period(struct value metadata, struct meaning *meaning) {
  static const struct {
    const char *frequency;
    struct meaning meaning;
  } periods[] = {{"\"Y-DEC\"", {MEANING_MONTHS, 12}}, {"\"A-DEC\"", {MEANING_MONTHS, 12}},
                 {"\"Q-DEC\"", {MEANING_MONTHS, 3}},  {"\"M\"", {MEANING_MONTHS, 1}},
                 {"\"D\"", {MEANING_DATE, 0}},        {"\"s\"", {MEANING_TIMESTAMP, 0}},
                 {"\"ms\"", {MEANING_TIMESTAMP, 3}},  {"\"us\"", {MEANING_TIMESTAMP, 6}},
                 {"\"ns\"", {MEANING_TIMESTAMP, 9}}};
  for (int i = 0; i < COUNT_OF(periods); i++) {
    const char *frequency = periods[i].frequency;
    if (memmem(metadata.bytes, metadata.length, frequency, strlen(frequency))) {
      *meaning = periods[i].meaning;
      return true;
    }
  }
  return false;
}

const char *meaning_declared_type(struct meaning meaning, const char *plain) {
  switch (meaning.kind) {
  case MEANING_PLAIN:
    return plain;
  case MEANING_UNSIGNED:
    return "INTEGER";
  case MEANING_DECIMAL:
    return "NUMERIC";
  case MEANING_FLOAT16:
    return "REAL";
  default:
    return "TEXT";
  }
}
