/* One column of one row group, read as successive chunks of SQL values. One thread at a time may
 * use it, between page_budget_enter() and page_budget_leave(). */
#ifndef SIEVE_IO_PARQUET_COLUMN_H
#define SIEVE_IO_PARQUET_COLUMN_H

#include "io/parquet/leaf.h"

struct parquet_column;

/* Reads nothing yet. The group has rows. NULL when memory runs out. */
struct parquet_column *parquet_column_open(struct page_input *input, int group, int column);

/* Has a small dictionary of numbers stay one, as suits a layout and not an import. */
void parquet_column_prefer_codes(struct parquet_column *column);

/* Accepts NULL. */
void parquet_column_close(struct parquet_column *column);

/* Fills a zeroed chunk with the next `rows` rows, at least one, for the caller to free even after
 * an error. It stops short, though never before one row, once it holds more than `room` bytes. */
MUST_USE int parquet_column_read(struct parquet_column *column, uint32_t rows, size_t room,
                                 struct chunk *chunk, struct error *error);

/* The same for the values of a flat column's dictionary, of which there may be none. */
MUST_USE int parquet_column_read_dictionary(struct parquet_column *column, struct chunk *chunk,
                                            struct error *error);

/* Passes over rows, but not the last one. It is quick only in a flat column. */
MUST_USE int parquet_column_skip(struct parquet_column *column, int64_t rows, struct error *error);

/* Where the next row starts, as a position for each of the field's leaves. It holds for any
 * opening of the same column. */
void parquet_column_tell(const struct parquet_column *column, struct leaf_position *positions);
void parquet_column_seek(struct parquet_column *column, int64_t row,
                         const struct leaf_position *positions);

/* Frees the pages, which the next read will load again. */
void parquet_column_rest(struct parquet_column *column);

/* A guess from the footer at the bytes that a row takes in a chunk. */
double parquet_column_width(const struct parquet_file *file, int group, int column);

#endif
