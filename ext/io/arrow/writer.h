/* A query's result as an Arrow stream of int64, float64, utf8 and binary columns. */
#ifndef SIEVE_IO_ARROW_WRITER_H
#define SIEVE_IO_ARROW_WRITER_H

#include "base/error.h"
#include "io/arrow/abi.h"

/* Steps the statement to its end. The stream then needs nothing from SQLite, so any thread may read
 * it at any time. A failure leaves it untouched. */
MUST_USE int arrow_stream_from_statement(sqlite3_stmt *statement, struct ArrowArrayStream *stream,
                                         int64_t *rows, struct error *error);

#endif
