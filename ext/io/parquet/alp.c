#include "io/parquet/alp.h"

#include "column/decimal.h"
#include "io/parquet/runs.h"

#include <string.h>

enum {
  HEADER_BYTES = 7,  /* two modes, the logarithm of a vector's length, and the count */
  SCALING_BYTES = 4, /* a vector's exponent, factor and count of exceptions */
  LEAST_LOGARITHM = 3,
  MOST_LOGARITHM = 15,
  MOST_FLOAT_EXPONENT = 10,
  MOST_DOUBLE_EXPONENT = 18
};

struct vector {
  int exponent, factor, width;
  uint32_t length, exception_count;
  uint64_t base;
  const unsigned char *packed, *places, *exceptions;
};

static uint64_t load(const unsigned char *bytes, size_t size) {
  uint64_t number = 0;
  memcpy(&number, bytes, size);
  return number;
}

bool alp_start(struct alp_decoder *decoder, const unsigned char *at, const unsigned char *end,
               size_t size) {
  if (end - at < HEADER_BYTES || at[0] != 0 || at[1] != 0 || at[2] < LEAST_LOGARITHM ||
      at[2] > MOST_LOGARITHM)
    return false;
  *decoder = (struct alp_decoder){at + HEADER_BYTES, end, size, 1U << at[2],
                                  .count = (uint32_t)load(at + 3, sizeof(uint32_t))};
  uint64_t vectors = ((uint64_t)decoder->count + decoder->vector_length - 1) >> at[2];
  return vectors * sizeof(uint32_t) <= (size_t)(end - decoder->offsets);
}

/* The vector that holds the next value. */
static bool find_vector(const struct alp_decoder *decoder, struct vector *vector) {
  size_t size = decoder->size, number = decoder->done / decoder->vector_length;
  size_t available = (size_t)(decoder->end - decoder->offsets);
  uint64_t offset = load(decoder->offsets + number * sizeof(uint32_t), sizeof(uint32_t));
  if (offset + SCALING_BYTES + size + 1 > available)
    return false;
  const unsigned char *at = decoder->offsets + offset;
  uint32_t left = decoder->count - (uint32_t)number * decoder->vector_length;
  *vector = (struct vector){.exponent = at[0],
                            .factor = at[1],
                            .width = at[SCALING_BYTES + size],
                            .length = left < decoder->vector_length ? left : decoder->vector_length,
                            .exception_count = (uint32_t)load(at + 2, sizeof(uint16_t)),
                            .base = load(at + SCALING_BYTES, size),
                            .packed = at + SCALING_BYTES + size + 1};
  size_t packed_bytes = ((size_t)vector->length * (size_t)vector->width + 7) / 8;
  if (vector->exponent > (size == sizeof(float) ? MOST_FLOAT_EXPONENT : MOST_DOUBLE_EXPONENT) ||
      vector->factor > vector->exponent || (size_t)vector->width > 8 * size ||
      packed_bytes + vector->exception_count * (sizeof(uint16_t) + size) >
          (size_t)(decoder->end - vector->packed))
    return false;
  vector->places = vector->packed + packed_bytes;
  vector->exceptions = vector->places + vector->exception_count * sizeof(uint16_t);
  return true;
}

/* The format fixes two multiplications in the column's own precision. Each power is exact there, so
 * one division gives its inverse correctly rounded. */
static void scale(const struct vector *vector, size_t size, int64_t *words, uint32_t count) {
  double up = decimal_power(vector->factor), down = decimal_power(vector->exponent);
  for (uint32_t i = 0; i < count; i++) {
    uint64_t digits = vector->base + (uint64_t)words[i];
    double real = size == sizeof(float) ? (float)(int32_t)digits * (float)up * (1 / (float)down)
                                        : (double)(int64_t)digits * up * (1 / down);
    memcpy(&words[i], &real, sizeof real);
  }
}

static bool patch(const struct vector *vector, size_t size, uint32_t first, int64_t *words,
                  uint32_t count) {
  for (size_t i = 0; i < vector->exception_count; i++) {
    uint64_t place = load(vector->places + i * sizeof(uint16_t), sizeof(uint16_t));
    if (place >= vector->length)
      return false;
    if (place - first >= count)
      continue;
    float narrow;
    memcpy(&narrow, vector->exceptions + i * size, sizeof narrow);
    double wide = narrow;
    memcpy(&words[place - first],
           size == sizeof(float) ? (const void *)&wide : vector->exceptions + i * size,
           sizeof wide);
  }
  return true;
}

bool alp_read(struct alp_decoder *decoder, int64_t *words, uint32_t count) {
  if (count > decoder->count - decoder->done)
    return false;
  while (count > 0) {
    struct vector vector;
    if (!find_vector(decoder, &vector))
      return false;
    uint32_t first = decoder->done % decoder->vector_length;
    uint32_t step = vector.length - first < count ? vector.length - first : count;
    unpack_words(vector.packed, vector.width, first, words, step);
    scale(&vector, decoder->size, words, step);
    if (!patch(&vector, decoder->size, first, words, step))
      return false;
    decoder->done += step;
    words += step;
    count -= step;
  }
  return true;
}
