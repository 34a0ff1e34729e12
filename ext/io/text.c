#include "io/text.h"

#include "column/decimal.h"

#include <string.h>

/* The length of the character of several bytes that starts here, or 0 if there is none. */
static size_t character_length(const unsigned char *bytes, size_t available) {
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
  if (bytes[0] < 0xc0 || bytes[0] >= 0xf8 || length > available)
    return 0;
  uint32_t point = bytes[0] & 0x7f >> length;
  for (size_t i = 1; i < length; i++) {
    if (bytes[i] >> 6 != 2)
      return 0;
    point = point << 6 | (bytes[i] & 0x3f);
  }
  bool surrogate = point >= 0xd800 && point < 0xe000;
  return point >= least[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

size_t text_valid_length(const unsigned char *bytes, size_t length) {
  size_t at = 0;
  while (at < length) {
    uint64_t word = UINT64_MAX;
    if (length - at >= sizeof word)
      memcpy(&word, bytes + at, sizeof word);
    size_t step = sizeof word;
    if (word & 0x8080808080808080)
      step = bytes[at] < 0x80 ? 1 : character_length(bytes + at, length - at);
    if (step == 0)
      break;
    at += step;
  }
  return at;
}

/* Writes backwards from the end of the room. */
static struct value scaled_text(int64_t scaled, int scale, char room[CONVERTED_BYTES]) {
  char *end = room + CONVERTED_BYTES, *at = end;
  uint64_t rest = scaled < 0 ? -(uint64_t)scaled : (uint64_t)scaled;
  for (int digits = 0; rest > 0 || digits <= scale; digits++, rest /= 10) {
    if (digits == scale && scale > 0)
      *--at = '.';
    *--at = (char)('0' + rest % 10);
  }
  if (scaled < 0)
    *--at = '-';
  return value_text(at, (uint32_t)(end - at));
}

/* Most reals in data have few decimals, and need no call to printf. */
struct value text_of_number(const struct value *number, char room[CONVERTED_BYTES]) {
  enum {
    QUICK_SCALE_LIMIT = 6
  };
  if (number->type == SQLITE_INTEGER)
    return scaled_text(number->integer, 0, room);
  int64_t scaled;
  for (int scale = 1; scale <= QUICK_SCALE_LIMIT; scale++)
    if (decimal_from_real(number->real, scale, &scaled))
      return scaled_text(scaled, scale, room);
  return value_text(room, convert_real_text(number->real, room));
}
