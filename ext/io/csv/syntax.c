#include "io/csv/syntax.h"

#include <csv.h>
#include <string.h>

static bool ends_row(unsigned char byte) {
  return byte == '\n' || byte == '\r';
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
static enum csv_stop skip_quoted(struct csv_syntax syntax, const unsigned char *text, size_t length,
                                 size_t *position) {
  size_t at = *position;
  do {
    const unsigned char *quote = memchr(text + at + 1, syntax.quote, length - at - 1);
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
      const unsigned char *quote = memchr(text + at, syntax.quote, least - at);
      at = quote ? (size_t)(quote - text) : least;
    }
    if (at == length)
      stop = CSV_TEXT_END;
    else if (text[at] == syntax.quote && starts_field(syntax, text, at))
      stop = skip_quoted(syntax, text, length, &at);
    else if (ends_row(text[at++]))
      break;
  }
  *position = at;
  return stop;
}

const char *csv_stop_message(enum csv_stop stop) {
  if (stop == CSV_OPEN_QUOTE)
    return "a quote opens a field and is never closed; the file may be cut short, or if its quotes "
           "are plain text, set the option quote to \"\"";
  return "text follows the quote that closes a field; double any quote inside a field, or set the "
         "option separator, or if the file's quotes are plain text, set the option quote to \"\"";
}

static int never(unsigned char byte) {
  (void)byte;
  return 0;
}

bool csv_split(struct csv_syntax syntax, const unsigned char *text, size_t length,
               void (*field)(void *bytes, size_t length, void *context),
               void (*row)(int terminator, void *context), void *context) {
  struct csv_parser parser;
  csv_init(&parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL);
  csv_set_delim(&parser, syntax.separator);
  csv_set_quote(&parser, syntax.quote);
  csv_set_blk_size(&parser, length / 16 + 64);
  if (!syntax.trim)
    csv_set_space_func(&parser, never);
  bool done = csv_parse(&parser, text, length, field, row, context) == length;
  if (done)
    csv_fini(&parser, field, row, context);
  csv_free(&parser);
  return done;
}
