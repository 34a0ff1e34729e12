/* An Arrow stream as a reader, which converts columns on all cores. */
#ifndef SIEVE_IO_ARROW_READER_H
#define SIEVE_IO_ARROW_READER_H

#include "io/arrow/abi.h"
#include "io/reader.h"

/* The stream stays the caller's, and is only called from the thread that calls the reader. */
MUST_USE int arrow_reader_open(struct ArrowArrayStream *stream, struct reader **reader,
                               struct error *error);

#endif
