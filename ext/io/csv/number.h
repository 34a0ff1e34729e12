/* Which fields of a CSV file are numbers, and their values. Any thread may call these. */
#ifndef SIEVE_IO_CSV_NUMBER_H
#define SIEVE_IO_CSV_NUMBER_H

#include "base/value.h"

#include <stddef.h>

struct number_style {
  char decimal;
  char thousands[5]; /* one character of UTF-8, or "" */
};

/* The styles that a file is tried against. The first is the default. */
enum {
  NUMBER_STYLES = 8
};
extern const struct number_style number_styles[NUMBER_STYLES];

/* Bits, so that a column can collect those of its fields. */
enum field_kind {
  FIELD_BLANK = 0, /* only spaces */
  FIELD_INTEGER = 1,
  FIELD_LARGE = 2, /* an integer of 2^53 or more, which a REAL column would round */
  FIELD_REAL = 4,
  FIELD_SPECIAL = 8, /* inf or nan, which are numbers only among numbers */
  FIELD_CODE = 16,   /* digits that are better kept as text: 007, +4930123456, or over 64 bits */
  FIELD_DEBIT = 32,  /* (5) or 5-, which is -5 if the column is known to hold numbers */
  FIELD_TEXT = 64,
  FIELD_NUMBER = FIELD_INTEGER | FIELD_LARGE | FIELD_REAL
};

/* Sets *number unless the field is blank or text. Spaces around it do not count, and full-width
 * digits are digits. */
enum field_kind csv_any_number(const struct number_style *style, const unsigned char *bytes,
                               size_t length, struct value *number);

/* The same, but quicker for short plain integers, which are most of all fields. */
static inline enum field_kind csv_number(const struct number_style *style,
                                         const unsigned char *bytes, size_t length,
                                         struct value *number) {
  size_t first = length > 0 && *bytes == '-', at = first;
  int64_t integer = 0;
  for (; at < length && at < 15 && (unsigned)(bytes[at] - '0') < 10; at++)
    integer = integer * 10 + (bytes[at] - '0');
  if (at < length || at == first || (bytes[first] == '0' && at > first + 1))
    return csv_any_number(style, bytes, length, number);
  *number = value_integer(first ? -integer : integer);
  return FIELD_INTEGER;
}

/* A bit for each of number_styles in which the field is a number. */
unsigned csv_number_styles(const unsigned char *bytes, size_t length);

#endif
