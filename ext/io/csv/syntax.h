/* CSV's syntax, in two steps so that threads can parse a file side by side: a quick scan finds
 * where rows end and refuses bad quoting, and rows that passed it are split without copying. */
#ifndef SIEVE_IO_CSV_SYNTAX_H
#define SIEVE_IO_CSV_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* As the quote, this turns quoting off: the byte never occurs in UTF-8. */
#define CSV_NO_QUOTE 0xff

struct csv_syntax {
  unsigned char separator, quote;
  bool trim; /* spaces and tabs around a field are not part of it */
};

enum csv_stop {
  CSV_ROW_END,    /* just past LF, CR, CR LF or CR CR LF */
  CSV_TEXT_END,   /* no row ends in time */
  CSV_OPEN_QUOTE, /* at a quote that the text does not close */
  CSV_STRAY_QUOTE /* at a quote inside a quoted field that is neither doubled nor its end */
};

/* Scans text that starts a row, for the first row to end after `least` bytes. */
enum csv_stop csv_scan(struct csv_syntax syntax, const unsigned char *text, size_t length,
                       size_t least, size_t *position);

/* What is wrong at an open or a stray quote, and what to do. */
const char *csv_stop_message(enum csv_stop stop);

struct csv_field {
  const unsigned char *bytes; /* inside any quotes */
  uint32_t length;
  bool quoted;
};

/* Walks over rows that csv_scan() has passed. A sign is a separator, a line break or a quote. They
 * are found a window at a time, so that no field waits for the search through the one before it. */
struct csv_cursor {
  struct csv_syntax syntax;
  const unsigned char *at, *end;
  const unsigned char *window_end; /* starts as `at` */
  uint64_t signs;                  /* a bit for each that is left in the window */
};

enum {
  CSV_WINDOW = 64
};

/* Those of the window that starts here. Beyond the end all bytes are signs. */
uint64_t csv_find_signs(struct csv_syntax syntax, const unsigned char *at,
                        const unsigned char *end);

static inline const unsigned char *csv_next_sign(struct csv_cursor *cursor) {
  for (; !cursor->signs; cursor->window_end += CSV_WINDOW)
    cursor->signs = csv_find_signs(cursor->syntax, cursor->window_end, cursor->end);
  int place = __builtin_ctzll(cursor->signs);
  cursor->signs &= cursor->signs - 1;
  return cursor->window_end - CSV_WINDOW + place;
}

/* csv_next_field() the slow way, which leaves the window behind. */
bool csv_any_field(struct csv_cursor *cursor, struct csv_field *field);

/* Takes the next field, whose inner quotes are still doubled. Returns whether its row goes on. */
static inline bool csv_next_field(struct csv_cursor *cursor, struct csv_field *field) {
  const unsigned char *at = cursor->at, *end = cursor->end;
  const unsigned char *last = cursor->syntax.trim ? end : csv_next_sign(cursor), *stop = last;
  bool quoted = last == at && at < end && *at == cursor->syntax.quote;
  if (quoted) {
    last = csv_next_sign(cursor);
    stop = *last == cursor->syntax.quote ? csv_next_sign(cursor) : end;
  }
  if (stop < end && (*stop == cursor->syntax.separator || *stop == '\n')) {
    *field = (struct csv_field){at + quoted, (uint32_t)(last - at - quoted), quoted};
    cursor->at = stop + 1;
    return *stop != '\n';
  }
  struct csv_cursor moved = *cursor; /* copies, so that the caller's can stay in registers */
  struct csv_field found;
  bool goes_on = csv_any_field(&moved, &found);
  cursor->at = cursor->window_end = moved.at;
  cursor->signs = 0;
  *field = found;
  return goes_on;
}

/* The field with its inner quotes no longer doubled, written to `room`, which may be its own bytes.
 */
struct csv_field csv_unquote(struct csv_syntax syntax, struct csv_field field, unsigned char *room);

static inline bool csv_field_is(struct csv_field field, const char *text) {
  return strlen(text) == field.length && memcmp(text, field.bytes, field.length) == 0;
}

/* Whether a row that starts with this field looks like a comment. */
static inline bool csv_is_remark(struct csv_field first) {
  return !first.quoted && first.length >= 2 && memcmp(first.bytes, "# ", 2) == 0;
}

#endif
