/* Parquet's compression codecs, from the system's libraries. configure may leave any of them out,
 * and using one that is missing is an error that names it. Any thread may call these. */
#ifndef SIEVE_IO_PARQUET_CODEC_H
#define SIEVE_IO_PARQUET_CODEC_H

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values are Parquet's. */
enum codec {
  CODEC_NONE,
  CODEC_SNAPPY,
  CODEC_GZIP,
  CODEC_LZO, /* never available */
  CODEC_BROTLI,
  CODEC_LZ4_HADOOP, /* read only */
  CODEC_ZSTD,
  CODEC_LZ4,
  CODEC_COUNT
};

/* Finds "none", "snappy", "gzip", "brotli", "zstd" or "lz4", in any case, if it is available. */
MUST_USE int codec_named(const char *name, enum codec *codec, struct error *error);
bool codec_available(enum codec codec);

/* The room that codec_compress() needs. */
size_t codec_bound(enum codec codec, size_t length);

/* Writes at most codec_bound() bytes. Lengths are below 2 GB. */
MUST_USE int codec_compress(enum codec codec, const void *input, size_t length, void *output,
                            size_t *output_length, struct error *error);

/* False where the format rules the sizes out, so that no room need be made for the output. */
bool codec_could_expand(enum codec codec, size_t length, size_t output_length);

/* Fails unless the input expands to exactly `output_length` bytes. */
MUST_USE int codec_decompress(enum codec codec, const void *input, size_t length, void *output,
                              size_t output_length, struct error *error);

/* The CRC-32 of a page. It comes from zlib, and is there if CODEC_GZIP is. */
MUST_USE int codec_checksum(const void *bytes, size_t length, uint32_t *checksum,
                            struct error *error);

#endif
