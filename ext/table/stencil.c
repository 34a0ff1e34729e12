#include "table/stencil.h"

#include "base/vectorised.h"
#include "table/packing.h"

#include <stdlib.h>

enum {
  MOST_BITS = 63,
  CHECKED_EVERY = 1024 /* texts, so that a hopeless list is given up early */
};

/* Each place has its least byte, and the bits of the distance from that. */
struct stencil {
  size_t width;
  unsigned char least[STENCIL_MOST_WIDTH], bits[STENCIL_MOST_WIDTH];
  unsigned char varying[STENCIL_MOST_WIDTH]; /* the places that have bits */
  int varying_count;
};

/* False if there are too many bits. */
static bool list_varying(struct stencil *stencil) {
  int total = 0;
  stencil->varying_count = 0;
  for (size_t place = 0; place < stencil->width; place++) {
    total += stencil->bits[place];
    if (stencil->bits[place])
      stencil->varying[stencil->varying_count++] = (unsigned char)place;
  }
  return total <= MOST_BITS;
}

static bool fit(struct stencil *stencil, const unsigned char *texts, uint32_t count) {
  unsigned char *least = stencil->least, most[STENCIL_MOST_WIDTH] = {0};
  size_t width = stencil->width;
  memset(least, UINT8_MAX, width);
  for (uint32_t done = 1; done <= count; done++, texts += width) {
    for (size_t place = 0; place < width; place++) {
      least[place] = texts[place] < least[place] ? texts[place] : least[place];
      most[place] = texts[place] > most[place] ? texts[place] : most[place];
    }
    if (done % CHECKED_EVERY != 0 && done != count)
      continue;
    for (size_t place = 0; place < width; place++)
      while ((most[place] - least[place]) >> stencil->bits[place])
        stencil->bits[place]++;
    if (!list_varying(stencil))
      return false;
  }
  return true;
}

bool stencil_put(struct buffer *buffer, const unsigned char *texts, uint32_t count, size_t width) {
  struct stencil stencil = {.width = width};
  if (width == 0 || width > STENCIL_MOST_WIDTH || !fit(&stencil, texts, count))
    return false;
  int64_t *numbers = calloc(count, sizeof *numbers);
  buffer->failed |= !numbers;
  for (uint32_t i = 0; numbers && i < count; i++, texts += width) {
    int64_t number = 0;
    for (int k = 0; k < stencil.varying_count; k++) {
      size_t place = stencil.varying[k];
      number = number << stencil.bits[place] | (texts[place] - stencil.least[place]);
    }
    numbers[i] = number;
  }
  record_put_number(buffer, width, 1);
  buffer_append(buffer, stencil.least, width);
  buffer_append(buffer, stencil.bits, width);
  if (numbers)
    packed_put(buffer, numbers, NULL, count);
  free(numbers);
  return true;
}

/* Eight places of every text at a time, and the last eight first, as they run into the next text.
 */
static VECTORISED void write_block(const struct stencil *stencil, const int64_t *numbers,
                                   uint32_t count, unsigned char *texts) {
  uint64_t words[PACKING_BLOCK], least;
  size_t width = stencil->width;
  int k = stencil->varying_count, shift = 0;
  for (size_t word = (width + 7) / 8; word-- > 0;) {
    memcpy(&least, stencil->least + 8 * word, sizeof least);
    for (size_t i = 0; i < count; i++)
      words[i] = least;
    for (; k > 0 && stencil->varying[k - 1] / 8 == word; k--) {
      size_t place = stencil->varying[k - 1];
      uint64_t mask = ((uint64_t)1 << stencil->bits[place]) - 1;
      for (size_t i = 0; i < count; i++)
        words[i] += ((uint64_t)numbers[i] >> shift & mask) << place % 8 * 8;
      shift += stencil->bits[place];
    }
    for (size_t i = 0; i < count; i++)
      memcpy(texts + i * width + 8 * word, &words[i], sizeof *words);
  }
}

void stencil_take(struct record_reader *reader, unsigned char *bytes, size_t length) {
  struct stencil stencil = {.width = record_take_number(reader, 1)};
  size_t width = stencil.width;
  const unsigned char *least = record_take(reader, width), *bits = record_take(reader, width);
  reader->failed |= width == 0 || width > STENCIL_MOST_WIDTH || length % width != 0 ||
                    length == 0 || length / width > UINT32_MAX;
  if (reader->failed)
    return;
  memcpy(stencil.least, least, width);
  memcpy(stencil.bits, bits, width);
  struct packed packed = packed_take(reader, (uint32_t)(length / width));
  reader->failed |= !list_varying(&stencil);
  int64_t numbers[PACKING_BLOCK];
  for (uint32_t first = 0; first < packed.count && !reader->failed; first += PACKING_BLOCK) {
    uint32_t count = packed.count - first < PACKING_BLOCK ? packed.count - first : PACKING_BLOCK;
    packed_unpack(&packed, first, count, numbers);
    write_block(&stencil, numbers, count, bytes + first * width);
  }
}
