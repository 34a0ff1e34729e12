/* Lists, maps and structs: puts each row together again from its leaves' entries, as JSON. */
#ifndef SIEVE_IO_PARQUET_NESTED_H
#define SIEVE_IO_PARQUET_NESTED_H

#include "io/parquet/leaf.h"

/* A leaf, with the entries that it has read ahead. Start from a zeroed struct and leaf_open(). */
struct strand {
  struct leaf leaf;
  struct leaf_output ahead;
  uint32_t next; /* within `ahead` */
};

/* Of the next entry that no row has taken. */
struct leaf_position strand_position(const struct strand *strand);

/* As leaf_seek() and leaf_rest(). */
void strand_seek(struct strand *strand, struct leaf_position position);
void strand_rest(struct strand *strand);

/* Appends the next row of a field, given a strand for each of its leaves. NULL appends nothing. */
MUST_USE int nested_read_row(const struct parquet_node *field, struct strand *strands,
                             struct buffer *json, struct error *error);

/* Fails unless the rows so far have taken every entry. */
MUST_USE int nested_check_end(const struct parquet_node *field, const struct strand *strands,
                              struct error *error);

#endif
