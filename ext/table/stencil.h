/* Texts of one width that differ little at each place, as one integer each. That is how timestamps
 * are stored, in any spelling, and they come back byte for byte. */
#ifndef SIEVE_TABLE_STENCIL_H
#define SIEVE_TABLE_STENCIL_H

#include "table/record.h"

enum {
  STENCIL_MOST_WIDTH = 64
};

/* Appends `count` texts that follow one another. False, and nothing is written, if their
 * differences do not fit an integer. Running out of memory fails the buffer. */
bool stencil_put(struct buffer *buffer, const unsigned char *texts, uint32_t count, size_t width);

/* Fails the reader unless it holds exactly `length` bytes. Up to 7 after those are overwritten. */
void stencil_take(struct record_reader *reader, unsigned char *bytes, size_t length);

#endif
