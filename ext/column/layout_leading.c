/* The layout of a column's leading bits. */
#include "column/opened_layout.h"

struct splitting {
  struct source *source;
  struct opened_layout *whole;
  int shift;
  int further_bits; /* these two are for layout_further() */
  const struct layout *finer;
};

int layout_bits(const struct layout *layout) {
  return layout->high > layout->low ? 64 - __builtin_clzll(layout->high - layout->low) : 0;
}

static struct code_range leading_range(const struct layout *leading, struct code_range range) {
  if (range.low <= range.high) {
    range.low = leading_of(leading, range.low);
    range.high = leading_of(leading, range.high);
  }
  return range;
}

static void add_split(void *context) {
  const struct splitting *splitting = context;
  struct arena *arena = &splitting->source->state->arena;
  struct opened_layout *whole = splitting->whole, *opened = ARENA_NEW(arena, struct opened_layout);
  struct layout *leading = &opened->layout;
  uint64_t words[] = {whole->layout.low, (uint64_t)splitting->shift, whole->layout.nullable};
  *opened = (struct opened_layout){
      .layout = {.kind = LAYOUT_INTEGER,
                 .column = whole->layout.column,
                 .nullable = whole->layout.nullable,
                 .low = whole->layout.nullable,
                 .whole = &whole->layout,
                 .shift = splitting->shift,
                 .finer = splitting->finer},
      .next = whole->splits,
      .form = whole->form,
      .ranges = arena_array(arena, 2 * (size_t)whole->leaf_count, sizeof *opened->ranges),
      .leaf_count = whole->leaf_count};
  leading->high =
      layout_bits(&whole->layout) ? leading_of(leading, whole->layout.high) : leading->low;
  leading->width = leading->finer ? 1 : width_for(leading->high);
  leading->packed_bits =
      leading->finer ? splitting->further_bits : layout_packed_bits(splitting->source, leading);
  leading->identity = cache_key(hash_extend(whole->layout.identity, words, sizeof words), "leading",
                                leading->finer ? -leading->packed_bits : leading->width);
  for (int node = 1; node < 2 * whole->leaf_count; node++)
    opened->ranges[node] = leading_range(leading, whole->ranges[node]);
  whole->splits = opened;
}

static int open_split(struct splitting splitting, const struct layout **split,
                      struct error *error) {
  for (struct opened_layout *known = splitting.whole->splits; known; known = known->next) {
    *split = &known->layout;
    if (known->layout.shift == splitting.shift &&
        (known->layout.finer ? known->layout.packed_bits : 0) == splitting.further_bits)
      return SQLITE_OK;
  }
  int status = arena_run(&splitting.source->state->arena, add_split, &splitting, error);
  *split = (const struct layout *)splitting.whole->splits;
  return status;
}

int layout_leading(struct source *source, const struct layout *layout, int bits,
                   const struct layout **leading, struct error *error) {
  assert(layout->kind != LAYOUT_TEXT && bits >= 1);
  int shift = layout_bits(layout) > bits ? layout_bits(layout) - bits : 0;
  return open_split((struct splitting){source, layout_opened(layout), .shift = shift}, leading,
                    error);
}

int layout_further(struct source *source, const struct layout *leading, int bits,
                   const struct layout **further, struct error *error) {
  assert((bits == 1 || bits == 2 || bits == 4) && leading->shift >= bits);
  struct splitting splitting = {source, layout_opened(leading->whole),
                                .shift = leading->shift - bits};
  const struct layout *finer;
  int status = open_split(splitting, &finer, error);
  splitting.further_bits = bits;
  splitting.finer = finer;
  return status == SQLITE_OK ? open_split(splitting, further, error) : status;
}

void leading_ranges(const struct layout *leading, struct code_span codes, struct code_span *maybe,
                    struct code_span *sure) {
  const struct layout *whole = leading->whole;
  uint64_t last = codes.first + codes.count - 1, mask = ((uint64_t)1 << leading->shift) - 1;
  uint64_t low = codes.first > whole->low ? codes.first : whole->low;
  uint64_t high = last < whole->high ? last : whole->high;
  bool null = leading->nullable && codes.first == 0 && codes.count > 0;
  *maybe = *sure = (struct code_span){0, null};
  if (codes.count == 0 || low > high)
    return;
  maybe->first = null ? 0 : leading_of(leading, low);
  maybe->count = leading_of(leading, high) - maybe->first + 1;
  bool cuts_first = (low - whole->low) & mask;
  bool cuts_last = high < whole->high && ((high - whole->low) & mask) != mask;
  uint64_t cut = (uint64_t)cuts_first + cuts_last;
  *sure =
      (struct code_span){maybe->first + cuts_first, maybe->count > cut ? maybe->count - cut : 0};
}
