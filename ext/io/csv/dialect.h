/* How one CSV file is written: what the options say, and for the rest what its first rows show.
 * Where those allow two readings, the answer is an error that names the option to set. */
#ifndef SIEVE_IO_CSV_DIALECT_H
#define SIEVE_IO_CSV_DIALECT_H

#include "base/arena.h"
#include "io/csv/number.h"
#include "io/csv/syntax.h"
#include "io/csv/text_file.h"

/* What becomes of a row of units under the header, and of units beside numbers. */
enum csv_units {
  UNITS_REFUSE = -1,
  UNITS_DROP,
  UNITS_KEEP
};

/* -1 for a number, 0 for a character and NULL for text leave the choice to the file. */
struct csv_options {
  unsigned char separator, quote;
  char decimal;
  const char *thousands; /* short enough for a struct number_style */
  int header, trim;
  int64_t skip, skip_last; /* lines above and below the table */
  enum csv_units units;
  const char *encoding;
  const struct value *null_words;
  int null_word_count;
  int column_count; /* of a file without a header, or 0 */
};

struct csv_dialect {
  struct csv_syntax syntax;
  struct number_style style;
  bool style_given;
  bool quotes_everything; /* so "" is NULL, as it has no other way to say that */
  enum csv_units units;
  const struct value *null_words; /* NULL unless the option is given */
  int null_word_count;
  /* A row has the columns' fields, perhaps with empty ones before and after them. */
  int first_field, column_count, most_fields;
  const char **names; /* "" where there is none */
  int64_t start;      /* the offset of the data */
};

static inline bool csv_is_null_word(const struct csv_dialect *dialect, const unsigned char *bytes,
                                    size_t length) {
  for (int i = 0; i < dialect->null_word_count; i++) {
    const struct value *word = &dialect->null_words[i];
    if (word->length == length && length > 0 && memcmp(word->bytes, bytes, length) == 0)
      return true;
  }
  return false;
}

/* Runs inside arena_run(). Lowers the file's size, to leave out any lines below the table. */
struct csv_dialect csv_dialect_of(struct arena *arena, struct text_file *file,
                                  const struct csv_options *options);

#endif
