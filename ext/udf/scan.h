/* A job's rows, made on its device from the columns that are there. It serves a query that only
 * filters, joins and projects tables that Sieve holds. All of this is for a job's `work`. */
#ifndef SIEVE_UDF_SCAN_H
#define SIEVE_UDF_SCAN_H

#include "udf/job.h"

struct user_scan;

/* A column of the query, and the parameter that takes it. */
struct user_input {
  int column;
  const struct user_parameter *parameter;
};

/* Some rows in the form that udf/glue.h describes, with a word for each input. */
struct window {
  int64_t rows; /* 0 at the end */
  struct device_buffer *buffer;
  size_t words_offset, text_offset, text_bytes;
  bool has_null; /* in an integer; NULL is NaN in a real */
};

/* With `skips_nulls`, a row that has a NULL is left out. */
struct user_scan *user_scan_open(struct job *job, sqlite3_stmt *query, const char *sql,
                                 const struct user_input *inputs, int count, bool skips_nulls);

/* False if SQLite has to bring the rows. Only user_scan_report() may then follow. */
bool user_scan_serves(const struct user_scan *scan);

/* Work on the window must be queued before the next call. */
struct window user_scan_next(struct user_scan *scan);

/* How many rows there are at least. */
int64_t user_scan_known_rows(const struct user_scan *scan);

/* Starts a new profile with the scan's steps, or with what it took SQLite to bring the rows. */
void user_scan_report(struct user_scan *scan, int64_t rows, double seconds);

#endif
