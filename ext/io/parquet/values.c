#include "io/parquet/values.h"

enum {
  LENGTH_BYTES = 4,
  INT96_BYTES = 12
};

bool parquet_has_reals(const struct parquet_node *leaf) {
  return leaf->type == PARQUET_FLOAT || leaf->type == PARQUET_DOUBLE;
}

bool parquet_has_words(const struct parquet_node *leaf) {
  if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
    return leaf->meaning.kind == MEANING_DECIMAL && leaf->type_length <= (int)sizeof(int64_t);
  return leaf->type != PARQUET_INT96 && leaf->type != PARQUET_BYTE_ARRAY;
}

size_t parquet_plain_size(const struct parquet_node *leaf) {
  static const size_t sizes[] = {
      [PARQUET_INT32] = 4, [PARQUET_INT64] = 8,  [PARQUET_INT96] = INT96_BYTES,
      [PARQUET_FLOAT] = 4, [PARQUET_DOUBLE] = 8, [PARQUET_BYTE_ARRAY] = 0};
  return leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY ? (size_t)leaf->type_length : sizes[leaf->type];
}

static uint32_t load_uint32(const unsigned char *bytes) {
  uint32_t number;
  memcpy(&number, bytes, sizeof number);
  return number;
}

static void widen_floats(const unsigned char *restrict plain, int64_t *restrict words,
                         uint32_t count) {
  for (size_t i = 0; i < count; i++) {
    float narrow;
    memcpy(&narrow, plain + i * sizeof narrow, sizeof narrow);
    double real = narrow;
    memcpy(&words[i], &real, sizeof real);
  }
}

static void widen_big_endian(const unsigned char *restrict plain, size_t size,
                             int64_t *restrict words, uint32_t count) {
  for (size_t i = 0; i < count; i++) {
    uint64_t bits;
    memcpy(&bits, plain + i * size, sizeof bits);
    words[i] = (int64_t)__builtin_bswap64(bits) >> (64 - 8 * size);
  }
}

/* What to keep of a 32-bit integer that was widened with its sign. */
static int64_t int32_mask(const struct parquet_node *leaf) {
  return leaf->is_unsigned ? (int64_t)UINT32_MAX : -1;
}

void parquet_plain_words(const struct parquet_node *leaf, const unsigned char *restrict plain,
                         int64_t *restrict words, uint32_t count) {
  int64_t mask = int32_mask(leaf);
  if (leaf->type == PARQUET_INT32)
    for (size_t i = 0; i < count; i++)
      words[i] = (int32_t)load_uint32(plain + 4 * i) & mask;
  else if (leaf->type == PARQUET_FLOAT)
    widen_floats(plain, words, count);
  else if (leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY)
    widen_big_endian(plain, (size_t)leaf->type_length, words, count);
  else
    memcpy(words, plain, count * sizeof *words);
}

static size_t bytes_left(const struct value_decoder *decoder) {
  return (size_t)(decoder->end - decoder->at);
}

static bool suits(const struct parquet_node *leaf, int encoding) {
  switch (encoding) {
  case PARQUET_PLAIN:
    return true;
  case PARQUET_RLE:
    return leaf->type == PARQUET_BOOLEAN;
  case PARQUET_DELTA_BINARY_PACKED:
    return leaf->type == PARQUET_INT32 || leaf->type == PARQUET_INT64;
  case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
    return leaf->type == PARQUET_BYTE_ARRAY;
  case PARQUET_DELTA_BYTE_ARRAY:
    return leaf->type == PARQUET_BYTE_ARRAY || leaf->type == PARQUET_FIXED_LEN_BYTE_ARRAY;
  case PARQUET_BYTE_STREAM_SPLIT:
    return parquet_plain_size(leaf) > 0;
  case PARQUET_ALP:
    return parquet_has_reals(leaf);
  default:
    return false;
  }
}

/* Starts a list of lengths, and moves on to what follows it. */
static bool start_lengths(struct value_decoder *decoder, struct delta_decoder *lengths) {
  const unsigned char *end = NULL;
  if (delta_start(lengths, decoder->at, decoder->end))
    end = delta_end(*lengths);
  decoder->at = end ? end : decoder->end;
  return end != NULL;
}

static bool start_encoding(struct value_decoder *decoder) {
  switch (decoder->encoding) {
  case PARQUET_RLE:
    if (bytes_left(decoder) < LENGTH_BYTES)
      return false;
    hybrid_start(&decoder->runs, decoder->at + LENGTH_BYTES, decoder->end, 1);
    return true;
  case PARQUET_DELTA_BINARY_PACKED:
    return delta_start(&decoder->deltas, decoder->at, decoder->end);
  case PARQUET_DELTA_LENGTH_BYTE_ARRAY:
    return start_lengths(decoder, &decoder->deltas);
  case PARQUET_DELTA_BYTE_ARRAY:
    if (!start_lengths(decoder, &decoder->prefixes) || !start_lengths(decoder, &decoder->deltas))
      return false;
    decoder->longest = bytes_left(decoder);
    return true;
  case PARQUET_BYTE_STREAM_SPLIT:
    decoder->stride = bytes_left(decoder) / parquet_plain_size(decoder->leaf);
    if (bytes_left(decoder) % parquet_plain_size(decoder->leaf) != 0)
      return false;
    decoder->end = decoder->at + decoder->stride;
    return true;
  case PARQUET_ALP:
    return alp_start(&decoder->alp, decoder->at, decoder->end, parquet_plain_size(decoder->leaf));
  default:
    hybrid_start_packed(&decoder->runs, decoder->at, decoder->end, 1, RUN_PACKED);
    return true;
  }
}

/* A page of only NULLs may hold no bytes at all, and then every read finds them run out. */
int value_decoder_start(struct value_decoder *decoder, const struct parquet_node *leaf,
                        int encoding, const unsigned char *at, const unsigned char *end,
                        struct error *error) {
  *decoder = (struct value_decoder){leaf, encoding, at, end, .previous = decoder->previous};
  decoder->previous.length = 0;
  if (!suits(leaf, encoding))
    return error_set(error, SQLITE_ERROR, "encoding number %d is unknown for the column's type",
                     encoding);
  if (at < end && !start_encoding(decoder))
    return error_set(error, SQLITE_ERROR, "the page's values are corrupt");
  return SQLITE_OK;
}

void value_decoder_free(struct value_decoder *decoder) {
  buffer_free(&decoder->previous);
}

static inline void join_streams_of(const unsigned char *restrict split, size_t stride, size_t size,
                                   unsigned char *restrict plain, uint32_t count) {
  for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
    for (size_t byte = 0; byte < size; byte++)
      plain[i * size + byte] = split[byte * stride + i];
  }
}

static void join_streams(struct value_decoder *decoder, unsigned char *plain, uint32_t count) {
  size_t size = parquet_plain_size(decoder->leaf);
  if (size == sizeof(float))
    join_streams_of(decoder->at, decoder->stride, sizeof(float), plain, count);
  else if (size == sizeof(double))
    join_streams_of(decoder->at, decoder->stride, sizeof(double), plain, count);
  else
    join_streams_of(decoder->at, decoder->stride, size, plain, count);
  decoder->at += count;
}

static struct value blob_at(size_t offset, size_t length) {
  return (struct value){SQLITE_BLOB, (uint32_t)length, .integer = (int64_t)offset};
}

static bool locate_fixed(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                         size_t origin) {
  size_t size = parquet_plain_size(decoder->leaf);
  if (count * size > bytes_left(decoder))
    return false;
  for (size_t i = 0; i < count; i++)
    blobs[i] = blob_at(origin + i * size, size);
  decoder->at += count * size;
  return true;
}

bool value_decoder_locate(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                          size_t origin) {
  if (decoder->leaf->type != PARQUET_BYTE_ARRAY)
    return locate_fixed(decoder, blobs, count, origin);
  const unsigned char *start = decoder->at;
  size_t used = 0, available = bytes_left(decoder);
  for (uint32_t i = 0; i < count; i++) {
    size_t length = load_uint32(start + used);
    blobs[i] = blob_at(origin + used + LENGTH_BYTES, length);
    used += LENGTH_BYTES + length;
    if (used > available)
      return false;
  }
  decoder->at += used;
  return true;
}

static bool locate_by_lengths(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                              size_t origin) {
  int64_t lengths[PARQUET_STEP];
  if (!delta_read(&decoder->deltas, lengths, count))
    return false;
  size_t used = 0;
  for (uint32_t i = 0; i < count; i++) {
    blobs[i] = blob_at(origin + used, (uint32_t)lengths[i]);
    used += (uint32_t)lengths[i];
  }
  if (used > bytes_left(decoder))
    return false;
  decoder->at += used;
  return true;
}

/* Checks the lengths, and adds them up. */
static bool measure_prefixed(const struct value_decoder *decoder, const int64_t *prefixes,
                             const struct value *suffixes, uint32_t count, size_t *total) {
  size_t previous = decoder->previous.length, fixed = parquet_plain_size(decoder->leaf);
  *total = 0;
  for (uint32_t i = 0; i < count; i++) {
    if ((uint32_t)prefixes[i] > previous)
      return false;
    previous = (size_t)(uint32_t)prefixes[i] + suffixes[i].length;
    if (fixed > 0 && previous != fixed)
      return false;
    *total += previous;
  }
  return true;
}

static bool read_prefixed(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                          struct buffer *bytes) {
  int64_t prefixes[PARQUET_STEP];
  const unsigned char *suffixes = decoder->at;
  size_t total;
  if (!delta_read(&decoder->prefixes, prefixes, count) ||
      !locate_by_lengths(decoder, blobs, count, 0) ||
      !measure_prefixed(decoder, prefixes, blobs, count, &total))
    return false;
  unsigned char *at = buffer_extend(bytes, total);
  if (!at)
    return false;
  const unsigned char *previous = decoder->previous.length > 0 ? decoder->previous.bytes : suffixes;
  for (uint32_t i = 0; i < count; i++) {
    size_t prefix = (uint32_t)prefixes[i];
    memcpy(at, previous, prefix);
    memcpy(at + prefix, suffixes + blobs[i].integer, blobs[i].length);
    blobs[i] = blob_at((size_t)(at - bytes->bytes), prefix + blobs[i].length);
    previous = at;
    at += blobs[i].length;
  }
  decoder->previous.length = 0;
  buffer_append(&decoder->previous, previous, (size_t)(at - previous));
  bytes->failed |= decoder->previous.failed;
  return !bytes->failed;
}

static bool read_split_blobs(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                             struct buffer *bytes) {
  size_t size = parquet_plain_size(decoder->leaf), origin = bytes->length;
  unsigned char *plain = count <= bytes_left(decoder) ? buffer_extend(bytes, count * size) : NULL;
  if (!plain)
    return false;
  join_streams(decoder, plain, count);
  for (size_t i = 0; i < count; i++)
    blobs[i] = blob_at(origin + i * size, size);
  return true;
}

/* Where the blobs lie whole in the page, one copy takes them all, with any lengths between. */
bool value_decoder_blobs(struct value_decoder *decoder, struct value *blobs, uint32_t count,
                         struct buffer *bytes) {
  if (count == 0)
    return true;
  if (decoder->encoding == PARQUET_DELTA_BYTE_ARRAY)
    return read_prefixed(decoder, blobs, count, bytes);
  if (decoder->encoding == PARQUET_BYTE_STREAM_SPLIT)
    return read_split_blobs(decoder, blobs, count, bytes);
  const unsigned char *start = decoder->at;
  if (decoder->encoding == PARQUET_PLAIN
          ? !value_decoder_locate(decoder, blobs, count, bytes->length)
          : !locate_by_lengths(decoder, blobs, count, bytes->length))
    return false;
  buffer_append(bytes, start, (size_t)(decoder->at - start));
  return !bytes->failed;
}

static bool read_booleans(struct value_decoder *decoder, int64_t *words, uint32_t count) {
  uint32_t bits[PARQUET_STEP];
  if (!hybrid_read(&decoder->runs, bits, count))
    return false;
  for (uint32_t i = 0; i < count; i++)
    words[i] = bits[i] & 1;
  return true;
}

static bool read_deltas(struct value_decoder *decoder, int64_t *words, uint32_t count) {
  if (!delta_read(&decoder->deltas, words, count))
    return false;
  int64_t mask = int32_mask(decoder->leaf);
  if (decoder->leaf->type == PARQUET_INT32)
    for (uint32_t i = 0; i < count; i++)
      words[i] = (int32_t)words[i] & mask;
  return true;
}

/* For the encodings that must first rebuild the plain bytes. Those of a word are so few that they
 * fit the room given, and the buffer never grows. */
static bool read_rebuilt_words(struct value_decoder *decoder, int64_t *words, uint32_t count) {
  unsigned char plain[PARQUET_STEP * sizeof *words + PARQUET_SLACK];
  struct buffer bytes = {plain, .capacity = sizeof plain};
  struct value blobs[PARQUET_STEP];
  if (!value_decoder_blobs(decoder, blobs, count, &bytes))
    return false;
  memset(plain + bytes.length, 0, PARQUET_SLACK);
  parquet_plain_words(decoder->leaf, plain, words, count);
  return true;
}

bool value_decoder_words(struct value_decoder *decoder, int64_t *words, uint32_t count) {
  if (decoder->leaf->type == PARQUET_BOOLEAN)
    return read_booleans(decoder, words, count);
  if (decoder->encoding == PARQUET_DELTA_BINARY_PACKED)
    return read_deltas(decoder, words, count);
  if (decoder->encoding == PARQUET_ALP)
    return alp_read(&decoder->alp, words, count);
  if (decoder->encoding != PARQUET_PLAIN)
    return read_rebuilt_words(decoder, words, count);
  size_t length = count * parquet_plain_size(decoder->leaf);
  if (length > bytes_left(decoder))
    return false;
  parquet_plain_words(decoder->leaf, decoder->at, words, count);
  decoder->at += length;
  return true;
}
