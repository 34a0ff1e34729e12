/* A radix sort from the lowest byte up, which skips the bytes that all rows share. */
#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

static void sort_by_byte(const uint64_t *from, uint64_t *to, size_t rows, size_t width, size_t word,
                         int shift) {
  size_t places[257] = {0};
  for (size_t row = 0; row < rows; row++)
    places[(from[row * width + word] >> shift & 0xFF) + 1]++;
  for (int byte = 0; byte < 256; byte++)
    places[byte + 1] += places[byte];
  for (const uint64_t *row = from; row < from + rows * width; row += width) {
    uint64_t *place = to + places[row[word] >> shift & 0xFF]++ * width;
    for (size_t i = 0; i < width; i++)
      place[i] = row[i];
  }
}

static bool is_sorted(const uint64_t *words, size_t rows, size_t width, size_t key_words) {
  for (size_t row = 1; row < rows; row++) {
    const uint64_t *before = words + (row - 1) * width, *after = before + width;
    size_t word = 0;
    while (word < key_words && before[word] == after[word])
      word++;
    if (word < key_words && before[word] > after[word])
      return false;
  }
  return true;
}

bool sort_word_rows(uint64_t *words, size_t rows, size_t width, size_t key_words) {
  assert(key_words <= width);
  if (is_sorted(words, rows, width, key_words))
    return true;
  uint64_t *spare = calloc(rows * width, sizeof *spare);
  if (!spare)
    return false;
  uint64_t *from = words;
  for (size_t word = key_words; word-- > 0;) {
    uint64_t differences = 0;
    for (size_t row = 1; row < rows; row++)
      differences |= from[row * width + word] ^ from[word];
    for (int shift = 0; shift < 64; shift += 8) {
      if (!(differences >> shift & 0xFF))
        continue;
      uint64_t *to = from == words ? spare : words;
      sort_by_byte(from, to, rows, width, word, shift);
      from = to;
    }
  }
  if (from != words)
    memcpy(words, from, rows * width * sizeof *words);
  free(spare);
  return true;
}
