/* A run of an Arrow array's rows as a chunk of SQL values. Any thread may call this. */
#ifndef SIEVE_IO_ARROW_CHUNK_H
#define SIEVE_IO_ARROW_CHUNK_H

#include "io/arrow/type.h"

/* Fills a zeroed chunk, which the caller frees after a failure too. */
MUST_USE int arrow_chunk(const struct arrow_type *type, const struct ArrowArray *array,
                         int64_t first, uint32_t rows, struct chunk *chunk, struct error *error);

#endif
