/* Codes that are packed for kernels: row i has the bits from i * bits on, counted from the low end
 * of each byte. packed_code() of kernels/lib/values.cl reads them. */
#ifndef SIEVE_COLUMN_BIT_STREAM_H
#define SIEVE_COLUMN_BIT_STREAM_H

#include <stddef.h>
#include <stdint.h>

enum {
  BIT_STREAM_GROUP = 8, /* so many rows fill whole bytes */
  BIT_STREAM_SPARE_BYTES = 4
};

struct bit_stream {
  unsigned char *bytes;
  int bits;
};

/* The bits in which codes up to `high` are packed, which must fit 32. */
int bit_stream_bits(uint64_t high);

/* Clears the group that holds the row. */
void bit_stream_clear_group(struct bit_stream stream, int64_t row);

/* Writes codes of the least width that holds `bits`. Threads may write different rows at once. A
 * group that these rows fill only in part must have been cleared. */
void bit_stream_write(struct bit_stream stream, int64_t first_row, const void *codes, size_t count);

#endif
