#include "io/parquet/codec.h"

#include <string.h>
#include <strings.h>

/* `compress` finds the room in *output_length. Both return whether all went well. */
struct codec_functions {
  size_t (*bound)(size_t length);
  bool (*compress)(const void *input, size_t length, void *output, size_t *output_length);
  bool (*decompress)(const void *input, size_t length, void *output, size_t output_length);
};

static size_t copy_bound(size_t length) {
  return length;
}

static bool copy_in(const void *input, size_t length, void *output, size_t output_length) {
  if (length == output_length && length > 0)
    memcpy(output, input, length);
  return length == output_length;
}

static bool copy_out(const void *input, size_t length, void *output, size_t *output_length) {
  *output_length = length;
  return copy_in(input, length, output, length);
}

#ifdef HAVE_SNAPPY
#include <snappy-c.h>

static bool snappy_out(const void *input, size_t length, void *output, size_t *output_length) {
  return snappy_compress(input, length, output, output_length) == SNAPPY_OK;
}

static bool snappy_in(const void *input, size_t length, void *output, size_t output_length) {
  size_t written = output_length;
  return snappy_uncompress(input, length, output, &written) == SNAPPY_OK &&
         written == output_length;
}
#endif

#ifdef HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>

enum {
  GZIP_FRAME_BYTES = 18,
  WRITE_GZIP = MAX_WBITS + 16,
  READ_GZIP_OR_ZLIB = MAX_WBITS + 32,
  MEMORY_LEVEL = 8
};

static size_t gzip_bound(size_t length) {
  return compressBound(length) + GZIP_FRAME_BYTES;
}

static z_stream stream_between(const void *input, size_t length, void *output, size_t room) {
  return (z_stream){
      .next_in = input, .avail_in = (uInt)length, .next_out = output, .avail_out = (uInt)room};
}

static bool gzip_out(const void *input, size_t length, void *output, size_t *output_length) {
  z_stream stream = stream_between(input, length, output, *output_length);
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, WRITE_GZIP, MEMORY_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    return false;
  int status = deflate(&stream, Z_FINISH);
  *output_length = stream.total_out;
  deflateEnd(&stream);
  return status == Z_STREAM_END;
}

/* A page may be several gzip members, one after another. */
static bool gzip_in(const void *input, size_t length, void *output, size_t output_length) {
  z_stream stream = stream_between(input, length, output, output_length);
  if (inflateInit2(&stream, READ_GZIP_OR_ZLIB) != Z_OK)
    return false;
  int status = inflate(&stream, Z_FINISH);
  while (status == Z_STREAM_END && stream.avail_out > 0 && inflateReset(&stream) == Z_OK)
    status = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  return status == Z_STREAM_END && stream.avail_out == 0;
}
#endif

#ifdef HAVE_BROTLI
#include <brotli/decode.h>
#include <brotli/encode.h>

enum {
  BROTLI_QUALITY = 5 /* the library's default is a hundred times slower */
};

static bool brotli_out(const void *input, size_t length, void *output, size_t *output_length) {
  return BrotliEncoderCompress(BROTLI_QUALITY, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, length,
                               input, output_length, output);
}

static bool brotli_in(const void *input, size_t length, void *output, size_t output_length) {
  size_t written = output_length;
  return BrotliDecoderDecompress(length, input, &written, output) ==
             BROTLI_DECODER_RESULT_SUCCESS &&
         written == output_length;
}
#endif

#ifdef HAVE_ZSTD
#include <zstd.h>

static bool zstd_out(const void *input, size_t length, void *output, size_t *output_length) {
  *output_length = ZSTD_compress(output, *output_length, input, length, ZSTD_CLEVEL_DEFAULT);
  return !ZSTD_isError(*output_length);
}

static bool zstd_in(const void *input, size_t length, void *output, size_t output_length) {
  return ZSTD_decompress(output, output_length, input, length) == output_length;
}
#endif

#ifdef HAVE_LZ4
#include <arpa/inet.h>
#include <lz4.h>

static size_t lz4_bound(size_t length) {
  return (size_t)LZ4_compressBound((int)length);
}

static bool lz4_out(const void *input, size_t length, void *output, size_t *output_length) {
  *output_length = (size_t)LZ4_compress_default(input, output, (int)length, (int)*output_length);
  return *output_length > 0;
}

static bool lz4_in(const void *input, size_t length, void *output, size_t output_length) {
  return LZ4_decompress_safe(input, output, (int)length, (int)output_length) == (int)output_length;
}

static bool take_length(const char **at, const char *end, size_t *length) {
  uint32_t big_endian;
  if ((size_t)(end - *at) < sizeof big_endian)
    return false;
  memcpy(&big_endian, *at, sizeof big_endian);
  *at += sizeof big_endian;
  *length = ntohl(big_endian);
  return true;
}

/* Each frame is its expanded length, then blocks that each start with their compressed length. */
static bool hadoop_frames_in(const char *at, const char *end, char *output, size_t room) {
  size_t frame;
  while (take_length(&at, end, &frame) && frame <= room) {
    room -= frame;
    while (frame > 0) {
      size_t block;
      if (!take_length(&at, end, &block) || block > (size_t)(end - at))
        return false;
      int written = LZ4_decompress_safe(at, output, (int)block, (int)frame);
      if (written <= 0)
        return false;
      at += block;
      output += written;
      frame -= (size_t)written;
    }
  }
  return at == end && room == 0;
}

/* Older C++ writers gave this codec's number to bare blocks. */
static bool hadoop_in(const void *input, size_t length, void *output, size_t output_length) {
  return hadoop_frames_in(input, (const char *)input + length, output, output_length) ||
         lz4_in(input, length, output, output_length);
}
#endif

static const char *const names[CODEC_COUNT] = {"none",   "snappy", "gzip", "lzo",
                                               "brotli", "lz4",    "zstd", "lz4"};

static const struct codec_functions functions[CODEC_COUNT] = {
    [CODEC_NONE] = {copy_bound, copy_out, copy_in},
#ifdef HAVE_SNAPPY
    [CODEC_SNAPPY] = {snappy_max_compressed_length, snappy_out, snappy_in},
#endif
#ifdef HAVE_ZLIB
    [CODEC_GZIP] = {gzip_bound, gzip_out, gzip_in},
#endif
#ifdef HAVE_BROTLI
    [CODEC_BROTLI] = {BrotliEncoderMaxCompressedSize, brotli_out, brotli_in},
#endif
#ifdef HAVE_ZSTD
    [CODEC_ZSTD] = {ZSTD_compressBound, zstd_out, zstd_in},
#endif
#ifdef HAVE_LZ4
    [CODEC_LZ4_HADOOP] = {.decompress = hadoop_in},
    [CODEC_LZ4] = {lz4_bound, lz4_out, lz4_in},
#endif
};

bool codec_available(enum codec codec) {
  return (unsigned)codec < CODEC_COUNT && functions[codec].decompress;
}

static int missing(enum codec codec, struct error *error) {
  if ((unsigned)codec >= CODEC_COUNT)
    return error_set(error, SQLITE_ERROR, "compression codec number %d is unknown", (int)codec);
  if (codec == CODEC_LZO)
    return error_set(error, SQLITE_ERROR,
                     "Sieve has no lzo codec; write the file again with another, such as zstd");
  return error_set(error, SQLITE_ERROR,
                   "Sieve was built without the %s codec; install its library and build again",
                   names[codec]);
}

int codec_named(const char *name, enum codec *codec, struct error *error) {
  for (int i = CODEC_COUNT - 1; i >= 0; i--) {
    if (strcasecmp(name, names[i]) == 0) {
      *codec = (enum codec)i;
      return codec_available(*codec) ? SQLITE_OK : missing(*codec, error);
    }
  }
  return error_set(error, SQLITE_ERROR,
                   "there is no codec '%s'; use none, snappy, gzip, brotli, zstd or lz4", name);
}

static bool can_compress(enum codec codec) {
  return codec_available(codec) && functions[codec].compress;
}

size_t codec_bound(enum codec codec, size_t length) {
  return can_compress(codec) ? functions[codec].bound(length) : length;
}

int codec_compress(enum codec codec, const void *input, size_t length, void *output,
                   size_t *output_length, struct error *error) {
  if (!can_compress(codec))
    return missing(codec, error);
  *output_length = codec_bound(codec, length);
  if (!functions[codec].compress(input, length, output, output_length))
    return error_set(error, SQLITE_ERROR, "%s could not compress %zu bytes", names[codec], length);
  return SQLITE_OK;
}

/* Each ratio is the longest run that the format can state, over the bytes that stating it takes. */
bool codec_could_expand(enum codec codec, size_t length, size_t output_length) {
  static const size_t ratios[CODEC_COUNT] = {
      [CODEC_NONE] = 1,         [CODEC_SNAPPY] = 22,      [CODEC_GZIP] = 1032,
      [CODEC_BROTLI] = 1 << 24, [CODEC_LZ4_HADOOP] = 255, [CODEC_ZSTD] = 1 << 19,
      [CODEC_LZ4] = 255};
  return !codec_available(codec) || output_length <= length * ratios[codec];
}

int codec_decompress(enum codec codec, const void *input, size_t length, void *output,
                     size_t output_length, struct error *error) {
  if (!codec_available(codec))
    return missing(codec, error);
  if (!functions[codec].decompress(input, length, output, output_length))
    return error_set(error, SQLITE_ERROR,
                     "corrupt data does not expand to its stated %zu bytes (codec %s)",
                     output_length, names[codec]);
  return SQLITE_OK;
}

int codec_checksum(const void *bytes, size_t length, uint32_t *checksum, struct error *error) {
#ifdef HAVE_ZLIB
  (void)error;
  *checksum = (uint32_t)crc32_z(0, bytes, length);
  return SQLITE_OK;
#else
  (void)bytes;
  (void)length;
  *checksum = 0;
  return error_set(error, SQLITE_ERROR,
                   "Sieve was built without zlib, which checks pages; install it and build again");
#endif
}
