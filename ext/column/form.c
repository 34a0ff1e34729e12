/* What the forms of column/layout.h do to one value. */
#include "column/dictionary.h"

#include <string.h>

enum {
  MINUTES_AT = 14
};

static bool is_digit(unsigned char byte) {
  return byte >= '0' && byte <= '9';
}

/* Of two digits. */
static bool pair_within(const unsigned char *at, unsigned least, unsigned most) {
  return at[0] * 10U + at[1] - '0' * 11 - least <= most - least;
}

/* [:SS[.F[F[F]]]][Z]. A fourth digit could round up into the next hour. */
static bool is_rest_of_minute(const unsigned char *at, uint32_t length) {
  if (length > 0 && at[length - 1] == 'Z')
    length--;
  if (length == 0)
    return true;
  if (length < 3 || length == 4 || length > 7 || at[0] != ':' || at[1] < '0' || at[1] > '5' ||
      !is_digit(at[2]))
    return false;
  for (uint32_t i = 3; i < length; i++)
    if (i == 3 ? at[i] != '.' : !is_digit(at[i]))
      return false;
  return true;
}

/* Whether each byte lies between those of two patterns, whose own are below 128. */
static bool fits(const unsigned char *at, const char least[8], const char most[8]) {
  const uint64_t tops = 0x8080808080808080U;
  uint64_t word, low, high;
  memcpy(&word, at, 8), memcpy(&low, least, 8), memcpy(&high, most, 8);
  return (((word | tops) - low) & ((high | tops) - (word & ~tops)) & ~word & tops) == tops;
}

bool form_is_time(const struct value *value) {
  const unsigned char *at = value->bytes;
  return value->type == SQLITE_TEXT && value->length >= FORM_SPACE &&
         fits(at, "0000-00-", "9999-19-") && fits(at + 8, "00 00:00", "39T29:59") &&
         pair_within(at + 5, 1, 12) && pair_within(at + 8, 1, 31) && pair_within(at + 11, 0, 23) &&
         (at[10] == ' ' || at[10] == 'T') &&
         is_rest_of_minute(at + FORM_SPACE, value->length - FORM_SPACE);
}

struct value form_apply(enum form form, struct value value, unsigned char space[FORM_SPACE]) {
  if (form != FORM_HOUR || !form_is_time(&value))
    return value;
  memcpy(space, value.bytes, MINUTES_AT);
  memset(space + MINUTES_AT, '0', FORM_SPACE - MINUTES_AT);
  return value_text(space, FORM_SPACE);
}

struct hash form_key(struct hash content, int column, enum form form) {
  int words[] = {column, form == FORM_NATURAL ? FORM_DICTIONARY : (int)form};
  return hash_extend(content, words, sizeof words);
}
