#include "sheet/keys.h"

#include "base/sort.h"
#include "device/builtin.h"
#include "sheet/selection.h"

enum {
  FEW_KEYS = 8192, /* which the host sorts sooner than a GPU's passes are queued */
  DIGIT_BITS = 8,
  DIGITS = 1 << DIGIT_BITS,
  LEAST_ROUNDS = 8 /* of a work-group */
};

static void sort_on_host(struct site *site, struct keys *keys, int64_t wanted) {
  struct site *host = store_host(site->store);
  size_t key_bytes = (size_t)keys->width * sizeof(uint64_t);
  struct device_buffer *own = site_copy(host, site, keys->words, keys->count, key_bytes);
  struct device_buffer *spare = site_array(host, keys->count, key_bytes);
  struct word_rows rows = {device_buffer_address(own), (size_t)keys->count, (size_t)keys->width,
                           (size_t)(keys->bits + 63) / 64};
  bool sorted = sort_word_rows_with(rows, (size_t)wanted, device_buffer_address(spare));
  store_check_memory(site->store, sorted ? SQLITE_OK : SQLITE_NOMEM);
  site_free(host, spare);
  site_free(site, keys->words);
  keys->words = site_copy(site, host, own, keys->count, key_bytes);
  site_free(host, own);
}

struct radix {
  struct site *site;
  struct keys *keys;
  struct grid grid;
  int64_t share;
  struct device_buffer *places, *spare;
};

static void sort_by_digit(struct radix *radix, int word, int shift) {
  struct site *site = radix->site;
  struct arena *arena = &site->store->arena;
  struct keys *keys = radix->keys;
  const struct argument arguments[] = {
      {.buffer = keys->words},   {.bits = (uint64_t)keys->count}, {.bits = (uint64_t)keys->width},
      {.bits = (uint64_t)word},  {.bits = (uint64_t)shift},       {.bits = (uint64_t)radix->share},
      {.buffer = radix->places}, {.buffer = radix->spare}};
  arena_check(arena, queue_launch(site->queue, site->program, "count_digits", arguments,
                                  COUNT_OF(arguments) - 1, radix->grid, arena->error));
  sums_before(site, radix->places, (int64_t)grid_items(radix->grid));
  arena_check(arena, queue_launch(site->queue, site->program, "scatter_digits", arguments,
                                  COUNT_OF(arguments), radix->grid, arena->error));
  struct device_buffer *sorted = radix->spare;
  radix->spare = keys->words;
  keys->words = sorted;
}

static void sort_on_gpu(struct site *site, struct keys *keys) {
  struct radix radix = {site, keys,
                        .grid = grid_for(queue_traits(site->queue),
                                         (struct workload){(double)keys->count / LEAST_ROUNDS,
                                                           .gpu_group_size = DIGITS})};
  radix.grid.brief = true;
  radix.share = (keys->count / (int64_t)grid_items(radix.grid) + 1) * DIGITS;
  radix.places = site_array(site, (int64_t)grid_items(radix.grid), sizeof(uint64_t));
  radix.spare = site_array(site, keys->count, (size_t)keys->width * sizeof(uint64_t));
  for (int word = (keys->bits - 1) / 64; word >= 0; word--) {
    int unused = 64 * (word + 1) - keys->bits;
    for (int shift = unused > 0 ? unused : 0; shift < 64; shift += DIGIT_BITS)
      sort_by_digit(&radix, word, shift);
  }
  site_free(site, radix.places);
  site_free(site, radix.spare);
}

void keys_sort(struct site *site, struct keys *keys, int64_t wanted) {
  if (site_is_gpu(site) && keys->count > FEW_KEYS)
    sort_on_gpu(site, keys);
  else
    sort_on_host(site, keys, wanted);
}
