/* The values of one page, in any encoding but the dictionary's, decoded a few at a time.
 *
 * A leaf's values are words or blobs. A word is 8 bytes: an integer, or a double's bits. Decimals
 * of up to 8 fixed bytes are words too. A blob is a struct value whose `integer` is, for now, an
 * offset into a buffer that may still move. */
#ifndef SIEVE_IO_PARQUET_VALUES_H
#define SIEVE_IO_PARQUET_VALUES_H

#include "base/buffer.h"
#include "io/parquet/alp.h"
#include "io/parquet/file.h"
#include "io/parquet/runs.h"

/* The most values in one call. */
enum {
  PARQUET_STEP = 2048
};

struct value_decoder {
  const struct parquet_node *leaf;
  int encoding;
  const unsigned char *at, *end;
  size_t stride;               /* between the streams of split bytes */
  struct hybrid_decoder runs;  /* of booleans */
  struct delta_decoder deltas; /* of integers, or of the lengths of blobs or their suffixes */
  struct delta_decoder prefixes;
  struct alp_decoder alp;
  struct buffer previous; /* the blob that the next prefix is taken from */
  size_t longest;         /* no blob is longer, where it could be longer than its stored form */
};

bool parquet_has_words(const struct parquet_node *leaf);
bool parquet_has_reals(const struct parquet_node *leaf);

/* The size of a plain value; 0 for booleans and byte arrays. */
size_t parquet_plain_size(const struct parquet_node *leaf);

/* Turns plain values of a fixed size into words. */
void parquet_plain_words(const struct parquet_node *leaf, const unsigned char *plain,
                         int64_t *words, uint32_t count);

/* The decoder is zeroed or has been used before. The error names no place. */
MUST_USE int value_decoder_start(struct value_decoder *decoder, const struct parquet_node *leaf,
                                 int encoding, const unsigned char *at, const unsigned char *end,
                                 struct error *error);
void value_decoder_free(struct value_decoder *decoder);

/* These return false for corrupt bytes, or when bytes->failed. */
bool value_decoder_words(struct value_decoder *decoder, int64_t *words, uint32_t count);
bool value_decoder_blobs(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                         struct buffer *bytes);

/* Finds `count` plain blobs, any number of them, and leaves their bytes where they are. Offsets
 * count from `origin` at the first byte that is read. */
bool value_decoder_locate(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                          size_t origin);

#endif
