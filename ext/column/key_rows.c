#include "column/key_rows.h"

#include "column/opened_layout.h"

#include <string.h>

struct marking {
  const struct layout *layout;
  uint64_t *words;
};

/* Neighbouring parts may share their first and last words. */
static void mark_codes(void *context, const void *codes, size_t rows) {
  const struct marking *marking = context;
  const struct layout *layout = marking->layout;
  uint64_t word = 0, bits = 0;
  for (size_t row = 0; row < rows; row++) {
    uint64_t slot = code_read(codes, layout->width, row) - layout->low;
    if (slot / 32 != word) {
      __atomic_fetch_or(&marking->words[word], bits, __ATOMIC_RELAXED);
      word = slot / 32;
      bits = 0;
    }
    bits |= (uint64_t)1 << slot % 32;
  }
  __atomic_fetch_or(&marking->words[word], bits, __ATOMIC_RELAXED);
}

int key_rows_fill(struct source *source, const struct layout *layout, uint64_t *words,
                  struct error *error) {
  memset(words, 0, key_rows_count(layout) * sizeof *words);
  int status =
      layout_visit_codes(source, layout, mark_codes, &(struct marking){layout, words}, error);
  uint64_t rows = 0;
  for (size_t i = 0, count = key_rows_count(layout); i < count; i++) {
    uint32_t bits = (uint32_t)words[i];
    words[i] |= rows << 32;
    rows += (uint64_t)__builtin_popcount(bits);
  }
  return status;
}
