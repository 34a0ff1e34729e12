#include "io/csv/syntax.h"

#define SIXTEEN_BYTES unsigned char __attribute__((vector_size(16)))

/* Its lowest bit that is set lies in the word's first byte that matches. */
static inline uint64_t match_byte(uint64_t word, unsigned char byte) {
  const uint64_t ones = 0x0101010101010101;
  word ^= ones * byte;
  return (word - ones) & ~word & ones << 7;
}

/* Most fields are short, and then a call costs more than the search. */
static inline const unsigned char *find_quote(struct csv_syntax syntax, const unsigned char *at,
                                              size_t length) {
  size_t near = 0;
  for (uint64_t word; near < 2 * sizeof word && length - near >= sizeof word; near += sizeof word) {
    memcpy(&word, at + near, sizeof word);
    uint64_t found = match_byte(word, syntax.quote);
    if (found)
      return at + near + __builtin_ctzll(found) / 8;
  }
  return memchr(at + near, syntax.quote, length - near);
}

static bool ends_row(unsigned char byte) {
  return byte == '\n' || byte == '\r';
}

static size_t row_end_length(const unsigned char *at, const unsigned char *end) {
  if (*at == '\r' && end - at >= 2 && at[1] == '\n')
    return 2;
  return end - at >= 3 && memcmp(at, "\r\r\n", 3) == 0 ? 3 : 1;
}

static bool ends_field(struct csv_syntax syntax, unsigned char byte) {
  return byte == syntax.separator || ends_row(byte);
}

static bool is_padding(struct csv_syntax syntax, unsigned char byte) {
  return syntax.trim && (byte == ' ' || byte == '\t') && byte != syntax.separator;
}

static bool starts_field(struct csv_syntax syntax, const unsigned char *text, size_t at) {
  while (at > 0 && is_padding(syntax, text[at - 1]))
    at--;
  return at == 0 || ends_field(syntax, text[at - 1]);
}

/* Moves from a field's opening quote to its end, and returns CSV_ROW_END; or to the fault. */
static inline enum csv_stop skip_quoted(struct csv_syntax syntax, const unsigned char *text,
                                        size_t length, size_t *position) {
  size_t at = *position;
  do {
    const unsigned char *quote = find_quote(syntax, text + at + 1, length - at - 1);
    if (!quote)
      return CSV_OPEN_QUOTE;
    at = (size_t)(quote - text) + 1;
  } while (at < length && text[at] == syntax.quote);
  size_t closing = at - 1;
  while (at < length && is_padding(syntax, text[at]))
    at++;
  bool closed = at == length || ends_field(syntax, text[at]);
  *position = closed ? at : closing;
  return closed ? CSV_ROW_END : CSV_STRAY_QUOTE;
}

enum csv_stop csv_scan(struct csv_syntax syntax, const unsigned char *text, size_t length,
                       size_t least, size_t *position) {
  least = least < length ? least : length;
  enum csv_stop stop = CSV_ROW_END;
  size_t at = 0;
  while (stop == CSV_ROW_END) {
    if (at < least) {
      const unsigned char *quote = find_quote(syntax, text + at, least - at);
      at = quote ? (size_t)(quote - text) : least;
    }
    if (at == length)
      stop = CSV_TEXT_END;
    else if (text[at] == syntax.quote && starts_field(syntax, text, at))
      stop = skip_quoted(syntax, text, length, &at);
    else if (ends_row(text[at]))
      break;
    else
      at++;
  }
  *position = at + (stop == CSV_ROW_END ? row_end_length(text + at, text + length) : 0);
  return stop;
}

const char *csv_stop_message(enum csv_stop stop) {
  if (stop == CSV_OPEN_QUOTE)
    return "a quote opens a field and is never closed; the file may be cut short, or if its quotes "
           "are plain text, set the option quote to \"\"";
  return "text follows the quote that closes a field; double any quote inside a field, or set the "
         "option separator, or if the file's quotes are plain text, set the option quote to \"\"";
}

/* A comparison sets all bits of a byte. Byte n keeps bit n, and the product adds the bytes up. */
uint64_t csv_find_signs(struct csv_syntax syntax, const unsigned char *at,
                        const unsigned char *end) {
  unsigned char padded[CSV_WINDOW];
  if (end - at < CSV_WINDOW) {
    memset(padded, '\n', sizeof padded);
    at = at < end ? memcpy(padded, at, (size_t)(end - at)) : padded;
  }
  uint64_t signs = 0, halves[2];
#pragma GCC unroll 4
  for (int first = 0; first < CSV_WINDOW; first += sizeof halves) {
    SIXTEEN_BYTES bytes;
    memcpy(&bytes, at + first, sizeof bytes);
    bytes = (SIXTEEN_BYTES)((bytes == syntax.separator) | (bytes == syntax.quote) |
                            (bytes == '\n') | (bytes == '\r'));
    memcpy(halves, &bytes, sizeof halves);
    for (int half = 0; half < 2; half++)
      signs |= (halves[half] & 0x8040201008040201) * 0x0101010101010101 >> 56 << (first + 8 * half);
  }
  return signs;
}

static const unsigned char *find_field_end(struct csv_syntax syntax, const unsigned char *at,
                                           const unsigned char *end) {
  for (uint64_t word; end - at >= (ptrdiff_t)sizeof word; at += sizeof word) {
    memcpy(&word, at, sizeof word);
    word = match_byte(word, syntax.separator) | match_byte(word, '\n') | match_byte(word, '\r');
    if (word)
      return at + __builtin_ctzll(word) / 8;
  }
  while (at < end && !ends_field(syntax, *at))
    at++;
  return at;
}

bool csv_any_field(struct csv_cursor *cursor, struct csv_field *field) {
  struct csv_syntax syntax = cursor->syntax;
  const unsigned char *start = cursor->at, *end = cursor->end;
  while (start < end && is_padding(syntax, *start))
    start++;
  bool quoted = start < end && *start == syntax.quote;
  size_t length = 0;
  if (quoted)
    skip_quoted(syntax, start, (size_t)(end - start), &length);
  const unsigned char *stop = quoted ? start + length : find_field_end(syntax, start, end);
  const unsigned char *last = stop;
  while (last > start && is_padding(syntax, last[-1]))
    last--;
  *field = (struct csv_field){start + quoted, (uint32_t)(last - start - 2 * quoted), quoted};
  bool goes_on = stop < end && *stop == syntax.separator;
  cursor->at = stop == end ? end : stop + (goes_on ? 1 : row_end_length(stop, end));
  return goes_on;
}

struct csv_field csv_unquote(struct csv_syntax syntax, struct csv_field field,
                             unsigned char *room) {
  if (room == field.bytes && !find_quote(syntax, room, field.length))
    return field;
  uint32_t length = 0;
  for (uint32_t at = 0; at < field.length; at++) {
    room[length] = field.bytes[at];
    at += field.quoted && room[length] == syntax.quote;
    length++;
  }
  return (struct csv_field){room, length, field.quoted};
}
