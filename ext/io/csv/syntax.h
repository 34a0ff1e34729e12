/* CSV's syntax. libcsv splits text into fields. Because threads parse a file side by side, there is
 * also a much quicker scan that only finds where rows end, and refuses what libcsv would guess at.
 */
#ifndef SIEVE_IO_CSV_SYNTAX_H
#define SIEVE_IO_CSV_SYNTAX_H

#include <stdbool.h>
#include <stddef.h>

/* As the quote, this turns quoting off: the byte never occurs in UTF-8. */
#define CSV_NO_QUOTE 0xff

struct csv_syntax {
  unsigned char separator, quote;
  bool trim; /* spaces and tabs around a field are not part of it */
};

enum csv_stop {
  CSV_ROW_END,    /* just past a CR or an LF, so that CRLF is a row and an empty row */
  CSV_TEXT_END,   /* no row ends in time */
  CSV_OPEN_QUOTE, /* at a quote that the text does not close */
  CSV_STRAY_QUOTE /* at a quote inside a quoted field that is neither doubled nor its end */
};

/* Scans text that starts a row, for the first row to end after `least` bytes. */
enum csv_stop csv_scan(struct csv_syntax syntax, const unsigned char *text, size_t length,
                       size_t least, size_t *position);

/* What is wrong at an open or a stray quote, and what to do. */
const char *csv_stop_message(enum csv_stop stop);

/* `field` gets NULL for a field that is empty and not quoted. `row` is called for every row end,
 * and an empty row has no fields. Returns false when memory runs out. */
bool csv_split(struct csv_syntax syntax, const unsigned char *text, size_t length,
               void (*field)(void *bytes, size_t length, void *context),
               void (*row)(int terminator, void *context), void *context);

#endif
