#include "sheet/selection.h"

#include "sheet/step.h"

#include "../../kernels/sheet/selection.cl"

void sums_before(struct site *site, struct device_buffer *numbers, int64_t count) {
  int64_t ranges = site_ranges(site, count);
  struct device_buffer *totals = ranges > 1 ? site_array(site, ranges, sizeof(uint64_t)) : NULL;
  if (totals) {
    RUN(site, add_ranges, count, numbers, totals);
    sums_before(site, totals, ranges);
  }
  RUN(site, run_totals, count, numbers, totals);
  site_free(site, totals);
}

struct selection selection_create(struct site *site, struct words words, int64_t rows, uint64_t low,
                                  uint64_t high, bool lists_words) {
  if (rows == 0)
    return (struct selection){words_repeat(site, 0, sizeof(uint32_t), 1), NULL, 0};
  int64_t ranges = site_ranges(site, rows);
  struct selection selection = {.before = site_array(site, ranges + 1, sizeof(uint64_t))};
  RUN(site, count_matches, rows, words.array, words.width, (int64_t)low, (int64_t)high,
      selection.before);
  sums_before(site, selection.before, ranges + 1);
  site_read(site, selection.before, (size_t)ranges * sizeof(uint64_t), &selection.count,
            sizeof selection.count);
  selection.list = site_array(site, selection.count + 1, sizeof(uint32_t));
  RUN(site, list_matches, rows, words.array, words.width, (int64_t)low, (int64_t)high,
      selection.before, selection.list, lists_words);
  return selection;
}

void selection_free(struct site *site, struct selection selection) {
  site_free(site, selection.list);
  site_free(site, selection.before);
}
