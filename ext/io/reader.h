/* A reader: the rows of one file or Arrow stream, from first to last, as
 * successive sets of chunks. */
#ifndef SIEVE_IO_READER_H
#define SIEVE_IO_READER_H

#include "column/chunk.h"
#include "host/connection.h"

/* The declared type of dates as ISO text. " DMY", " MDY" or " YMD" after it remembers how the files
 * write them. */
#define DATE_TYPE "TEXT DATE"
#define NUMBER_AMONG_DATES "a spreadsheet's day numbers must be saved as dates"

static inline bool is_date_type(const char *declared) {
  return sqlite3_strlike(DATE_TYPE "%", declared, 0) == 0;
}

struct read_limits {
  int64_t chunk_bytes; /* of decoded output; a set still holds at least one row */
  int64_t pass_bytes;  /* of the compressed and decompressed input held at once */
};

/* The work so far. Seconds are summed over threads. */
struct read_costs {
  double read_seconds, decompress_seconds, decode_seconds;
  int64_t read_bytes, decompressed_bytes, decoded_rows;
};

struct reader;

struct reader_methods {
  /* Fills one zeroed chunk for each column, all with the same number of rows, which is 0 only at
   * the end. The caller frees them, after a failure too. */
  int (*next)(struct reader *reader, struct chunk *chunks, struct error *error);
  void (*close)(struct reader *reader);
  /* Optional: what must be done on the caller's thread before each next(). */
  int (*pull)(struct reader *reader, struct error *error);
};

/* An implementation embeds this first in its own struct. */
struct reader {
  const struct reader_methods *methods;
  const char *name; /* of the file, for messages */
  int column_count; /* at least 1 */
  const struct column_type *columns;
  double progress; /* the share of the input that next() has handed out; negative if not known */
  struct read_costs costs;
};

/* The connection's settings of the same names. */
struct read_limits read_limits_of(const struct connection *connection);

void read_costs_add(struct read_costs *total, const struct read_costs *more);

/* Appends the steps "read", "decompress" and "decode". Returns SQLITE_OK or SQLITE_NOMEM. */
MUST_USE int read_costs_report(const struct read_costs *costs, const char *name,
                               struct report *report);

/* The last two of those, for what a device has done. */
MUST_USE int read_costs_report_kernels(const struct read_costs *costs, bool is_gpu,
                                       const char *name, struct report *report);

/* Has the C library keep freed blocks of some megabytes for the next page or set. */
void reader_recycle_memory(void);

/* Looks for an interrupt, then calls next(). A failure leaves the chunks zeroed. */
MUST_USE int reader_next(struct reader *reader, struct connection *connection, struct chunk *chunks,
                         struct error *error);

/* Accepts NULL. */
void reader_close(struct reader *reader);

/* Replaces *reader, whose next() must call nothing in SQLite, by a reader that prepares the next
 * set on another thread while the caller works on this one. Two sets are then alive at once. A
 * failure leaves *reader as it was. */
MUST_USE int reader_run_ahead(struct reader **reader, struct error *error);

#endif
